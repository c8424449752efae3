package dev.pgquiver.admin.accounts;

import dev.pgquiver.core.config.Role;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.security.oauth2.core.oidc.StandardClaimAccessor;
import org.springframework.security.oauth2.core.oidc.user.OidcUser;

/** The name and the role that a provider's claims give. An unverified email gives neither. */
final class Claims {
  private Claims() {}

  /** Many providers let anyone type any address, as an email or as a user name. */
  static String nameOf(OidcUser user) {
    String email = user.getEmail();
    if (email != null && isVerified(user, email)) {
      return email;
    }
    String preferred = user.getPreferredUsername();
    return preferred == null || preferred.contains("@") ? user.getName() : preferred;
  }

  /** The ID token and the user info may give different addresses, and each vouches for its own. */
  private static boolean isVerified(OidcUser user, String email) {
    return Stream.<@Nullable StandardClaimAccessor>of(user.getIdToken(), user.getUserInfo())
        .anyMatch(
            source ->
                source != null
                    && email.equals(source.getEmail())
                    && "true".equals(String.valueOf(source.getClaims().get("email_verified"))));
  }

  /** Other claims may repeat the email. Only the subject is the provider's own word. */
  private static boolean isUnverifiedEmail(OidcUser user, String claim, String value) {
    boolean isEmail =
        switch (claim) {
          case "sub" -> false;
          case "email" -> true;
          case "preferred_username" -> value.contains("@");
          default -> value.equalsIgnoreCase(user.getEmail());
        };
    return isEmail && !isVerified(user, value);
  }

  static @Nullable Role roleOf(OidcUser user, SingleSignOn.Settings settings) {
    Map<String, Object> claims = user.getClaims();
    // A claim's own name may hold dots, as a URL does. Otherwise they lead into objects.
    Object claim = claims.get(settings.roleClaim());
    if (claim == null) {
      claim = claims;
      for (String step : settings.roleClaim().split("\\.")) {
        claim = claim instanceof Map<?, ?> object ? object.get(step) : null;
      }
    }
    Collection<?> values =
        claim instanceof Collection<?> list ? list : Stream.ofNullable(claim).toList();
    Predicate<List<String>> gives =
        wanted ->
            values.stream()
                .map(String::valueOf)
                .anyMatch(
                    value ->
                        wanted.contains(value)
                            && !isUnverifiedEmail(user, settings.roleClaim(), value));
    return gives.test(settings.admins())
        ? Role.ADMIN
        : gives.test(settings.operators())
            ? Role.OPERATOR
            : gives.test(settings.viewers()) ? Role.VIEWER : null;
  }
}
