package dev.pgquiver.core.config;

import static java.util.stream.Collectors.joining;

import java.util.List;

/** A configuration that was refused, with all that is wrong in it. */
public final class InvalidConfig extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** A field, as a path into the document, and how to mend it. */
  public record Problem(String field, String message) {}

  private final transient List<Problem> problems;

  public InvalidConfig(List<Problem> problems) {
    super(
        problems.stream()
            .limit(20)
            .map(p -> p.field.isEmpty() ? p.message : p.field + ": " + p.message)
            .collect(joining("; ")));
    this.problems = List.copyOf(problems);
  }

  public InvalidConfig(String field, String message) {
    this(List.of(new Problem(field, message)));
  }

  public List<Problem> problems() {
    return problems;
  }

  /** The same problems, with paths that start inside the given pool. */
  public InvalidConfig within(String pool) {
    String prefix = "pools." + pool + ".";
    return new InvalidConfig(
        problems.stream()
            .map(
                p ->
                    new Problem(
                        p.field.startsWith(prefix) ? p.field.substring(prefix.length()) : p.field,
                        p.message))
            .toList());
  }
}
