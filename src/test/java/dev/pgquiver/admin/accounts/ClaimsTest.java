package dev.pgquiver.admin.accounts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Role;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.security.oauth2.core.oidc.OidcIdToken;
import org.springframework.security.oauth2.core.oidc.OidcUserInfo;
import org.springframework.security.oauth2.core.oidc.user.DefaultOidcUser;
import org.springframework.security.oauth2.core.oidc.user.OidcUser;

class ClaimsTest {
  private static final String BOSS = "boss@example.com";

  private static OidcIdToken token(Map<String, Object> claims) {
    Map<String, Object> all = new HashMap<>(claims);
    all.put("sub", "17");
    return new OidcIdToken("token", null, null, all);
  }

  private static OidcUser user(Map<String, Object> claims) {
    return new DefaultOidcUser(List.of(), token(claims));
  }

  private static Role roleBy(String claim, OidcUser user) {
    return Claims.roleOf(
        user,
        new SingleSignOn.Settings(
            "", "", "", List.of(), "", claim, List.of(BOSS), List.of(), List.of()));
  }

  @Test
  void aVerifiedEmailIsANameAndCanGiveARole() {
    for (Object verified : List.of(true, "true")) {
      OidcUser user = user(Map.of("email", BOSS, "email_verified", verified));
      assertThat(Claims.nameOf(user)).isEqualTo(BOSS);
      assertThat(roleBy("email", user)).isEqualTo(Role.ADMIN);
    }
  }

  @Test
  void anUnverifiedEmailIsNeitherInWhicheverClaimItComes() {
    List<OidcUser> users =
        List.of(
            user(Map.of("email", BOSS, "email_verified", false)),
            user(Map.of("email", BOSS, "upn", BOSS)),
            user(Map.of("preferred_username", BOSS)),
            new DefaultOidcUser(
                List.of(),
                token(Map.of("email", BOSS)),
                new OidcUserInfo(Map.of("email", "own@example.com", "email_verified", true))));
    for (OidcUser user : users) {
      assertThat(Claims.nameOf(user)).isEqualTo("17");
      for (String claim : List.of("email", "upn", "preferred_username")) {
        assertThat(roleBy(claim, user)).isNull();
      }
    }
  }

  @Test
  void aGroupGivesItsRoleWithoutAVerifiedEmail() {
    OidcUser user =
        user(
            Map.of("email", "a@example.com", "preferred_username", "ann", "groups", List.of(BOSS)));
    assertThat(Claims.nameOf(user)).isEqualTo("ann");
    assertThat(roleBy("groups", user)).isEqualTo(Role.ADMIN);
  }
}
