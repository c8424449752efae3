package dev.pgquiver.core.config;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** Finds what is valid in a configuration, and yet is hardly what its author meant. */
public final class Warnings {
  private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{[A-Za-z_][^{}]*}");
  private static final int MAX_WARNINGS = 20;

  private Warnings() {}

  /** None quotes a value. */
  public static List<String> about(Config config) {
    List<String> found = new ArrayList<>();
    findPlaceholders("", Documents.tree(config), found);
    config
        .pools()
        .forEach(
            (name, pool) ->
                Stream.concat(pool.backends().stream(), pool.mirrors().stream())
                    .filter(
                        backend ->
                            backend.sslMode() == BackendConfig.SslMode.VERIFY_CA
                                && backend.sslRootCert() == null)
                    .forEach(
                        backend ->
                            found.add(
                                "backend "
                                    + backend.name()
                                    + " of pool "
                                    + name
                                    + " has verify-ca without an authority of its own, so any"
                                    + " public certificate for any name passes; give sslRootCert,"
                                    + " or use verify-full")));
    config
        .pools()
        .forEach(
            (name, pool) ->
                pool.users().stream()
                    .filter(user -> isLockedOut(user, pool))
                    .forEach(
                        user ->
                            found.add(
                                "user "
                                    + user.name()
                                    + " of pool "
                                    + name
                                    + " has no password, so no client can log in as it; give it"
                                    + " one, or set its login to false")));
    config.servers().stream()
        .filter(server -> config.allBackends().noneMatch(server::hosts))
        .forEach(
            server ->
                found.add(
                    "servers has a budget for "
                        + server.host()
                        + ":"
                        + server.port()
                        + ", which is no backend's address; spell the host as the backends do"));
    return found.stream().limit(MAX_WARNINGS).toList();
  }

  private static boolean isLockedOut(UserConfig user, PoolConfig pool) {
    return user.mayLogIn()
        && user.password() == null
        && !pool.looksUp(user)
        && !pool.admitsByCertificate();
  }

  private static void findPlaceholders(String path, JsonNode node, List<String> found) {
    if (node.isObject()) {
      node.forEachEntry(
          (name, value) ->
              findPlaceholders(path.isEmpty() ? name : path + "." + name, value, found));
    } else if (node.isArray()) {
      for (int i = 0; i < node.size(); i++) {
        findPlaceholders(path + "[" + i + "]", node.get(i), found);
      }
    } else if (node.isString() && PLACEHOLDER.matcher(node.asString()).find()) {
      found.add(
          path
              + " holds ${…}, which is taken as it stands; only a whole password in a file can be a"
              + " reference, written ${env:NAME} or ${file:PATH}");
    }
  }
}
