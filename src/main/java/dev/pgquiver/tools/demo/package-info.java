/** A local PostgreSQL, and traffic for it. */
@NullMarked
package dev.pgquiver.tools.demo;

import org.jspecify.annotations.NullMarked;
