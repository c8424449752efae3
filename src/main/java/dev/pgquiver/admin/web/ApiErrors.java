package dev.pgquiver.admin.web;

import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.MethodArgumentNotValidException;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.context.request.WebRequest;
import org.springframework.web.servlet.mvc.method.annotation.ResponseEntityExceptionHandler;

/** Turns the API's failures into RFC 9457 problem documents. */
@RestControllerAdvice
public class ApiErrors extends ResponseEntityExceptionHandler {
  @ExceptionHandler
  ProblemDetail invalid(InvalidConfig invalid) {
    ProblemDetail problem =
        ProblemDetail.forStatusAndDetail(HttpStatus.BAD_REQUEST, invalid.getMessage());
    problem.setProperty("errors", invalid.problems());
    return problem;
  }

  @ExceptionHandler
  ProblemDetail refused(Refusal refusal) {
    return ProblemDetail.forStatusAndDetail(statusOf(refusal), refusal.getMessage());
  }

  /** A person who asked for a page gets one. */
  @Override
  protected @Nullable ResponseEntity<Object> handleExceptionInternal(
      Exception failure,
      @Nullable Object body,
      HttpHeaders headers,
      HttpStatusCode status,
      WebRequest request) {
    if (request instanceof ServletWebRequest servlet
        && servlet.getResponse() != null
        && !servlet.getRequest().getRequestURI().matches("/(api|actuator|live|v3)/.*")) {
      try {
        servlet.getResponse().sendError(status.value());
      } catch (IOException gone) {
        throw new UncheckedIOException(gone);
      }
      return null;
    }
    return super.handleExceptionInternal(failure, body, headers, status, request);
  }

  public static HttpStatus statusOf(Refusal refusal) {
    return switch (refusal.kind()) {
      case NOT_FOUND -> HttpStatus.NOT_FOUND;
      case FORBIDDEN -> HttpStatus.FORBIDDEN;
      case CONFLICT -> HttpStatus.CONFLICT;
      case STALE -> HttpStatus.PRECONDITION_FAILED;
      case TOO_LARGE -> HttpStatus.CONTENT_TOO_LARGE;
      case UNAVAILABLE -> HttpStatus.SERVICE_UNAVAILABLE;
    };
  }

  @Override
  protected @Nullable ResponseEntity<Object> handleMethodArgumentNotValid(
      MethodArgumentNotValidException wrong,
      HttpHeaders headers,
      HttpStatusCode status,
      WebRequest request) {
    return handleExceptionInternal(
        wrong,
        invalid(
            new InvalidConfig(
                wrong.getFieldErrors().stream()
                    .map(
                        error ->
                            new InvalidConfig.Problem(
                                error.getField(), "has a value of the wrong kind"))
                    .toList())),
        headers,
        status,
        request);
  }
}
