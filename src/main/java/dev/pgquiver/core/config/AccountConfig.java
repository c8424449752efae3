package dev.pgquiver.core.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** An account that the configuration declares. Its password is plain text or a SCRAM verifier. */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record AccountConfig(String name, Role role, @Nullable String password) {
  public static final String ADMIN = "admin";
  public static final int MIN_PASSWORD = 8;

  private static final Pattern NAME = Pattern.compile("[A-Za-z0-9][\\w.@+-]{0,62}");

  /** Events and revisions give these as their authors. */
  private static final Set<String> RESERVED =
      Set.of(ADMIN, "pgquiver", "file", "PGQUIVER_DATABASE_URL");

  public AccountConfig {
    name = Defaults.or(name, "");
    role = Defaults.or(role, Role.VIEWER);
  }

  /** What is wrong with an account's name, if anything. */
  public static @Nullable String faultOf(String name) {
    if (RESERVED.contains(name)) {
      return "is the appliance's own; choose another name";
    }
    return NAME.matcher(name).matches()
        ? null
        : "must be 1 to 63 letters, digits or any of _ . @ + -, and start with a letter or a digit";
  }

  @Override
  public String toString() {
    return name;
  }
}
