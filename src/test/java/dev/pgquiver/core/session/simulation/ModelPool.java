package dev.pgquiver.core.session.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.catalog.CatalogBuilder;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.session.BorrowedServer;
import dev.pgquiver.core.session.CacheAccess;
import dev.pgquiver.core.session.Command;
import dev.pgquiver.core.session.PoolView;
import dev.pgquiver.core.session.RuleAccess;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SharedTexts;
import dev.pgquiver.core.state.Statement;
import dev.pgquiver.core.state.StatementCache;
import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;

/** Lends model servers to one session at a time, and checks each as it comes back. */
final class ModelPool implements PoolView {
  final MemoryBudget budget = new MemoryBudget("a test", 1 << 30);
  private final SharedTexts texts = new SharedTexts(budget);

  /** A model server and the pooler's end of its connection. */
  static final class Connection {
    final ModelServer model = new ModelServer(Map.of());
    final BorrowedServer server =
        new BorrowedServer(
            new ServerState(model.reported(), null, 1),
            new Inbox(),
            new Pipe(),
            1,
            "model",
            0,
            true);

    Pipe up() {
      return (Pipe) server.out();
    }
  }

  private final Catalog catalog = new CatalogBuilder().builtIns(List.of()).build();
  private final ReplyCache replyCache = new ReplyCache();
  private final int size;
  private final Random random;
  private final List<Connection> idle = new ArrayList<>();
  private final Set<Connection> lent = new HashSet<>();

  final Map<Disposal, Integer> disposals = new EnumMap<>(Disposal.class);

  /** That of the session which is being driven. */
  Map<String, String> startup;

  ModelPool(int size, Random random) {
    this.size = size;
    this.random = random;
  }

  /** Null if all are lent. */
  Connection lend(ServerNeeds needs) {
    if (isExhausted()) {
      return null;
    }
    Connection connection =
        idle.size() + lent.size() < size
            ? new Connection()
            : idle.remove(random.nextInt(idle.size()));
    connection =
        needs == null || needs.isMetBy(connection.server.state()) ? connection : new Connection();
    lent.add(connection);
    return connection;
  }

  int lent() {
    return lent.size();
  }

  void takeBack(Connection connection, Command.Release release) {
    assertThat(lent.remove(connection)).as("the loan had not ended before").isTrue();
    disposals.merge(release.disposal(), 1, Integer::sum);
    if (release.disposal() == Disposal.CLOSE) {
      return;
    }
    ModelServer model = connection.model;
    ServerState state = connection.server.state();
    model.nextFailure = null;
    // A Flush gets no reply, so it may still be on its way.
    settle(connection);
    assertThat(model.isAtRest()).as("the server is at rest").isTrue();
    assertThat(release.rollback())
        .as("a rollback is asked for")
        .isEqualTo(model.session.status != ServerMessages.IDLE);
    List<String> queries = new ArrayList<>(release.rollback() ? List.of("ROLLBACK") : List.of());
    queries.addAll(release.disposal() == Disposal.DISCARD ? state.discardAll() : List.of());
    for (String query : queries) {
      state.noteUnnamed(null);
      ClientMessages.query(connection.up().buffer(), query);
    }
    settle(connection);
    Inbox replies = connection.server.in();
    while (model.out.deliver(replies, random) || replies.size() > 0) {
      while (replies.next() && replies.isWhole(1_000)) {
        char type = replies.type();
        ByteBuf body = replies.take();
        assertThat(type).isNotEqualTo('E');
        if (type == 'S') {
          state.report(body);
        }
      }
    }
    assertThat(state.needsReset()).isEqualTo(release.disposal() == Disposal.RESET);
    assertEqualsItsModel(state, model);
    idle.add(connection);
  }

  private void settle(Connection connection) {
    boolean moved = true;
    while (moved) {
      moved = connection.up().deliver(connection.model.in, random) || connection.model.step();
    }
  }

  private static void assertEqualsItsModel(ServerState state, ModelServer model) {
    ModelSession session = model.session;
    assertThat(session.locked).as("a lock is held").isFalse();
    assertThat(session.channels).isEmpty();
    assertThat(state.reported()).isEqualTo(model.reported());
    Map<String, String> recorded = new HashMap<>(state.settings().values());
    Map<String, String> real = new HashMap<>(session.settings);
    // A value that is the default may be carried or not.
    ModelSession fresh = new ModelSession(Map.of());
    recorded
        .entrySet()
        .removeIf(setting -> fresh.value(setting.getKey()).equals(setting.getValue()));
    real.entrySet().removeIf(setting -> fresh.value(setting.getKey()).equals(setting.getValue()));
    assertThat(recorded).isEqualTo(real);
    Set<String> names = new HashSet<>(session.statements.keySet());
    names.remove("");
    assertThat(names).allMatch(name -> name.startsWith(StatementCache.PREFIX));
    assertThat(
            names.stream()
                .filter(
                    name ->
                        name.matches(".*_\\d+") && !state.statements().garbage().contains(name)))
        .hasSize(state.statements().size());
    Statement unnamed = state.unnamed();
    assertThat(unnamed == null ? null : new String(unnamed.sql().text(), UTF_8))
        .isEqualTo(session.statements.get(""));
  }

  @Override
  public boolean isDown() {
    return false;
  }

  @Override
  public boolean isExhausted() {
    return lent.size() == size;
  }

  @Override
  public Object loginKey() {
    return this;
  }

  @Override
  public ReplyCache replyCache() {
    return replyCache;
  }

  @Override
  public Object cacheKey() {
    return startup;
  }

  /** The model's own functions are unknown to it, so each call may leave anything. */
  @Override
  public Catalog catalog(int shard) {
    return catalog;
  }

  @Override
  public boolean awaitsCatalog() {
    return false;
  }

  @Override
  public boolean precedes(FollowUp followUp, long opening) {
    return false;
  }

  @Override
  public boolean isCatalogFresh(int shard) {
    return true;
  }

  @Override
  public int sessionOf(int pid, int shard) {
    return 0;
  }

  @Override
  public long idleLimitMs() {
    return 0;
  }

  @Override
  public boolean hasListeners() {
    return true;
  }

  @Override
  public String loginOf(int pid, int shard) {
    return null;
  }

  @Override
  public SharedTexts texts() {
    return texts;
  }

  @Override
  public boolean mayBeElsewhere(int pid) {
    return false;
  }

  @Override
  public CacheAccess readCache() {
    return CacheAccess.NONE;
  }

  @Override
  public RuleAccess rules() {
    return RuleAccess.NONE;
  }
}
