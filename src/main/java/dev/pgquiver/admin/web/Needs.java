package dev.pgquiver.admin.web;

import dev.pgquiver.core.config.Role;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** The role that a route needs. Without this, a GET needs viewer and anything else admin. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Needs {
  Role value();

  /**
   * What its event is called, in which {action} stands for that part of the path. A GET without one
   * is recorded only when it is refused.
   */
  String action() default "";

  /**
   * Whether a token for some pools may use it though its path names none, because it leaves the
   * others out.
   */
  boolean filtersPools() default false;
}
