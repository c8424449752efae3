package dev.pgquiver.admin.web;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.http.MediaType;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.converter.json.JacksonJsonHttpMessageConverter;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.filter.OncePerRequestFilter;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyAdvice;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The appliances that have not answered on behalf of the request at hand. Its reply names them. */
@ControllerAdvice
public class Silences extends OncePerRequestFilter implements ResponseBodyAdvice<Object> {
  private static final String HEADER = "Pgquiver-Silent";

  private record Noted(Set<String> names, @Nullable HttpServletResponse reply) {}

  private static final ThreadLocal<@Nullable Noted> CURRENT = new ThreadLocal<>();

  private final JsonMapper json;

  Silences(JsonMapper json) {
    this.json = json;
  }

  public static void note(Collection<String> names) {
    Noted noted = CURRENT.get();
    if (noted != null && noted.names.addAll(names) && noted.reply != null) {
      noted.reply.setHeader(HEADER, String.join(", ", noted.names));
    }
  }

  /** A sentence that names them, if there are any. */
  public static Optional<String> warning() {
    return Optional.ofNullable(CURRENT.get())
        .filter(noted -> !noted.names.isEmpty())
        .map(
            noted ->
                "Not confirmed by " + String.join(", ", noted.names) + ", which does not answer.");
  }

  /** Runs what is no HTTP request, and returns its {@link #warning}. */
  public static Optional<String> during(Runnable action) {
    CURRENT.set(new Noted(new TreeSet<>(), null));
    try {
      action.run();
      return warning();
    } finally {
      CURRENT.remove();
    }
  }

  @Override
  protected void doFilterInternal(
      HttpServletRequest request, HttpServletResponse response, FilterChain chain)
      throws ServletException, IOException {
    CURRENT.set(new Noted(new TreeSet<>(), response));
    try {
      chain.doFilter(request, response);
    } finally {
      CURRENT.remove();
    }
  }

  @Override
  public boolean supports(
      MethodParameter route, Class<? extends HttpMessageConverter<?>> converter) {
    return JacksonJsonHttpMessageConverter.class.isAssignableFrom(converter);
  }

  @Override
  public @Nullable Object beforeBodyWrite(
      @Nullable Object body,
      MethodParameter route,
      MediaType type,
      Class<? extends HttpMessageConverter<?>> converter,
      ServerHttpRequest request,
      ServerHttpResponse response) {
    Noted noted = CURRENT.get();
    if (noted == null || noted.names.isEmpty() || !(body instanceof Record)) {
      return body;
    }
    ObjectNode fields = json.valueToTree(body);
    noted.names.forEach(fields.putArray("silent")::add);
    return fields;
  }
}
