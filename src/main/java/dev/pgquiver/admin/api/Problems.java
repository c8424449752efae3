package dev.pgquiver.admin.api;

import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.engine.Refusal;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.MethodArgumentNotValidException;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.context.request.WebRequest;
import org.springframework.web.servlet.mvc.method.annotation.ResponseEntityExceptionHandler;

/** Turns the API's failures into RFC 9457 problem documents. */
@RestControllerAdvice
public class Problems extends ResponseEntityExceptionHandler {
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

  public static HttpStatus statusOf(Refusal refusal) {
    return switch (refusal.kind()) {
      case NOT_FOUND -> HttpStatus.NOT_FOUND;
      case CONFLICT -> HttpStatus.CONFLICT;
      case STALE -> HttpStatus.PRECONDITION_FAILED;
      case TOO_LARGE -> HttpStatus.CONTENT_TOO_LARGE;
      case UNAVAILABLE -> HttpStatus.SERVICE_UNAVAILABLE;
    };
  }

  @Override
  protected ResponseEntity<Object> handleMethodArgumentNotValid(
      MethodArgumentNotValidException wrong,
      HttpHeaders headers,
      HttpStatusCode status,
      WebRequest request) {
    return ResponseEntity.badRequest()
        .body(
            invalid(
                new InvalidConfig(
                    wrong.getFieldErrors().stream()
                        .map(
                            error ->
                                new InvalidConfig.Problem(
                                    error.getField(), "has a value of the wrong kind"))
                        .toList())));
  }
}
