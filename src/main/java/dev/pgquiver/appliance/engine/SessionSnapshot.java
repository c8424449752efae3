package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.journal.SessionOrigin;
import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.EdgeInfo;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What sessions are filtered and sorted by. It builds no text, so that all sessions can be visited
 * often; a {@link Summary} has the rest.
 *
 * @param stateSince when it entered its state, by {@link System#nanoTime}
 * @param addressAtEdge the application's own, if it comes through an edge that gives it
 * @param serverId the id of the server connection that it holds
 */
public record SessionSnapshot(
    long id,
    String database,
    String user,
    String applicationName,
    InetSocketAddress address,
    @Nullable String addressAtEdge,
    boolean encrypted,
    @Nullable Long connectionId,
    ClientState state,
    long stateSince,
    long queries,
    boolean isPinned,
    @Nullable Long serverId,
    @Nullable String backend,
    @Nullable String serverUser,
    @Nullable String edgeName,
    boolean previousPassword) {

  static SessionSnapshot of(SessionActivity session) {
    ServerConnection server = session.server();
    LoginPool login = session.details().loginPool();
    EdgeInfo edge = session.edge();
    return new SessionSnapshot(
        session.id(),
        session.database(),
        session.user(),
        session.applicationName(),
        session.address(),
        session.addressAtEdge(),
        session.isEncrypted(),
        session.connectionId(),
        ClientState.of(session.state()),
        session.stateSince(),
        session.queries(),
        session.details().isPinned(),
        server == null ? null : server.id,
        server == null ? null : server.backend.name(),
        login == null ? null : login.credential().user(),
        edge == null ? null : edge.name(),
        session.usesPreviousPassword());
  }

  public SessionOrigin origin() {
    return SessionOrigin.of(user, applicationName, address, addressAtEdge);
  }

  public String transport() {
    return connectionId == null ? "tcp" : "quic";
  }

  /**
   * A line of {@code GET /sessions}.
   *
   * @param address its edge's, if it has one
   * @param clientAddress the application's own
   * @param statementId names the statement to a cancel, and changes when that ends. An appliance of
   *     an earlier version gives none.
   * @param blockedBy the sessions whose locks it waits for
   * @param blockedByPids the same for server processes that are no session's
   * @param previousPassword whether it has logged in with what is now its user's previous password
   */
  public record Summary(
      long id,
      String pool,
      String user,
      String applicationName,
      String address,
      String transport,
      boolean encrypted,
      @Nullable Long connectionId,
      @Nullable Long streamId,
      ClientState state,
      long stateMs,
      @Nullable Long statementId,
      @Nullable String query,
      @Nullable String backend,
      @Nullable Integer serverPid,
      List<String> pinnedBecause,
      int preparedStatementCount,
      long queries,
      long bytesReceived,
      long bytesSent,
      long waitedMs,
      long ranMs,
      long linkMs,
      long hits,
      Instant connectedAt,
      String clientAddress,
      @Nullable String edgeName,
      @Nullable String edgeVersion,
      List<Long> blockedBy,
      List<Integer> blockedByPids,
      boolean previousPassword,
      String appliance) {

    static Summary of(
        SessionActivity session, LockWaits.@Nullable Blocked blocked, String appliance) {
      List<LockWaits.Holder> holders = blocked == null ? List.of() : blocked.holders();
      EdgeInfo edge = session.edge();
      SessionSnapshot brief = SessionSnapshot.of(session);
      ServerConnection server = session.server();
      return new Summary(
          brief.id,
          brief.database,
          brief.user,
          brief.applicationName,
          NetUtil.toSocketAddressString(brief.address),
          brief.transport(),
          brief.encrypted,
          brief.connectionId,
          session.streamId(),
          brief.state,
          Math.max(0, System.nanoTime() - brief.stateSince) / 1_000_000,
          session.statementId(),
          session.query(),
          server == null ? null : server.backend.name(),
          server == null ? null : server.pid(),
          session.details().pinnedBecause(),
          session.details().preparedStatementCount(),
          brief.queries,
          session.bytesReceived(),
          session.bytesSent(),
          session.waitedNanos() / 1_000_000,
          session.ranNanos() / 1_000_000,
          session.linkNanos() / 1_000_000,
          session.trips(RequestKind.QUERY, true),
          session.connectedAt(),
          session.clientAddress(),
          brief.edgeName,
          edge == null ? null : edge.version(),
          holders.stream().flatMap(holder -> Stream.ofNullable(holder.sessionId())).toList(),
          holders.stream()
              .filter(holder -> holder.sessionId() == null)
              .map(LockWaits.Holder::pid)
              .toList(),
          brief.previousPassword,
          appliance);
    }
  }

  /** One of a session's latest statements. A running one has no duration yet. */
  public record Run(
      @Nullable String query,
      Instant startedAt,
      @Nullable Double durationMs,
      @Nullable String errorCode) {}

  /**
   * What only the page of one session shows.
   *
   * @param statementKey that of its query, for a rule
   */
  public record Details(
      @Nullable String statementKey,
      Map<String, String> settings,
      Map<String, String> preparedStatements,
      List<String> channels,
      Map<String, String> routing,
      List<Run> trail,
      List<RoundTrips> roundTrips) {

    static CompletableFuture<Details> of(SessionActivity session, HiddenKeys hiddenKeys) {
      return session.onItsLoop(
          () ->
              new Details(
                  session.statementKey(hiddenKeys),
                  session.shownSettings(),
                  session.shownStatements(),
                  session.details().channels().stream().sorted().toList(),
                  session.details().routing(),
                  session.trail(Run::new),
                  RoundTrips.of(
                      rule -> session.trips(rule, false), rule -> session.trips(rule, true))));
    }
  }
}
