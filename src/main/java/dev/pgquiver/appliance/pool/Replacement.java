package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.Settings;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Puts a new connection in the place of one that no query could make fit for a transaction. */
final class Replacement {
  private static final String EXISTING =
      "SELECT name FROM pg_catalog.unnest(pg_catalog.string_to_array(%s, ' ')) name WHERE"
          + " pg_catalog.current_setting(name, true) IS NOT NULL";

  /** What the new connection logs in with. */
  final Settings startup;

  private final ServerConnection former;
  private final List<String> customSettings;

  Replacement(ServerConnection former, ServerNeeds needs) {
    Settings parameters = needs.startup();
    this.former = former;
    this.startup = parameters;
    this.customSettings =
        Stream.of(former.state.placeholders().names(), former.state.predefined(), needs.reads())
            .flatMap(Set::stream)
            .filter(name -> SettingNames.isValid(name) && !parameters.values().containsKey(name))
            .distinct()
            .toList();
  }

  /**
   * The old connection closes first, so that PostgreSQL never counts both. Completes on its loop,
   * later.
   */
  CompletableFuture<Boolean> closeFormer() {
    CompletableFuture<Boolean> gone = new CompletableFuture<>();
    former
        .channel
        .closeFuture()
        .addListener(closed -> gone.completeAsync(() -> true, former.channel.eventLoop()));
    former.leave();
    return gone;
  }

  /** Finds the custom settings that exist in every session, and so call for no more replacing. */
  CompletableFuture<?> finish(ServerConnection server) {
    // A simple query, since it must leave no unnamed statement behind.
    return server
        .ask(EXISTING.formatted(Quoting.text(String.join(" ", customSettings))))
        .whenComplete(
            (rows, failure) -> {
              if (rows == null) {
                server.close();
              } else {
                server.state.noteOpened(
                    startup,
                    rows.stream().map(row -> row.get(0)).collect(Collectors.toUnmodifiableSet()));
              }
            });
  }
}
