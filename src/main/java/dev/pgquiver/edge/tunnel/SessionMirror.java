package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.EarlyReply;
import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.earlyreply.SessionChange;
import dev.pgquiver.core.earlyreply.SessionEditor;
import dev.pgquiver.core.earlyreply.SessionSummary;
import dev.pgquiver.core.earlyreply.SessionView;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Begin;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Identifiers;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** What an edge knows of a session: what the appliance has said, and what it has answered since. */
final class SessionMirror implements SessionView, SessionEditor {
  /** With the limit on a batch, this keeps within the room that the appliance has vouched for. */
  private static final int MAX_NAMES = 1_000;

  private static final int MAX_SAVEPOINTS = 100;
  private static final int MAX_BEGIN_NAMES = 100;
  private static final int NAME_WEIGHT = 200;

  /** The tags after which a savepoint may be gone, or hidden by another. */
  private static final Set<String> SAVEPOINT_TAGS =
      Set.of("SAVEPOINT", "RELEASE", "ROLLBACK", "COMMIT", "PREPARE TRANSACTION");

  /**
   * Each named statement, with its text if that is a utility statement, else {@link Sql#UNKNOWN}.
   */
  private final Map<String, Sql> statements = new HashMap<>(0);

  /** The named statements that the appliance has said to be a plain BEGIN. */
  private final Map<String, Sql> begins = new HashMap<>(0);

  private final List<String> savepoints = new ArrayList<>(0);
  private Map<String, String> startup = Map.of();
  private Map<String, String> greeting = Map.of();
  private Map<String, String> reported = Map.of();
  private Dialect dialect = Dialect.STANDARD;
  private SessionSummary summary = SessionSummary.FRESH;
  private SessionChange.@Nullable Prepare latest;
  private String database = "";
  private int options;
  private boolean justBegun;
  private int textWeight;

  Epoch epoch = new Epoch();
  NewsChannel news;
  char status = ServerMessages.IDLE;
  boolean leased;

  SessionMirror(NewsChannel none) {
    news = none;
  }

  Map<String, String> startup() {
    return startup;
  }

  String database() {
    return database;
  }

  /** Whether a read would see all that has been committed, and nothing else. */
  boolean mayReadCache() {
    return mayAnswerBesidesBegin()
        && news.serves(database())
        && summary.has(SessionSummary.NAMES_KNOWN)
        && (status == ServerMessages.IDLE
            || (status == ServerMessages.IN_TRANSACTION && summary.has(SessionSummary.MAY_READ)));
  }

  /** A read has been answered from the cache. */
  void noteHit() {
    latest = null;
    justBegun = false;
  }

  /** {@code parameters} are the startup's, less a plain application name. */
  void noteGreeted(Map<String, String> parameters, Map<String, String> told) {
    if (startup.isEmpty()) {
      setReported(told);
    }
    startup = parameters;
    database = new Opening.Startup(0, parameters).database();
    greeting = told;
  }

  void noteReported(String name, String value) {
    Map<String, String> changed = new HashMap<>(reported);
    changed.put(name, value);
    setReported(changed);
  }

  private void setReported(Map<String, String> values) {
    reported = values;
    dialect = Dialect.of(values.get("standard_conforming_strings"), values.get("client_encoding"));
  }

  void noteSummary(SessionSummary vouched) {
    summary = vouched;
  }

  /** Takes the bits of an Options message. */
  void noteOptions(int told) {
    options = told;
  }

  /** Reads the body of a BeginStatement message. */
  void noteBeginStatement(ByteBuf body) {
    String name = Wire.readName(body);
    begins.remove(name);
    if (body.isReadable() && begins.size() < MAX_BEGIN_NAMES) {
      begins.put(name, Analyzer.analyze(ByteBufUtil.getBytes(body), dialect()));
    }
  }

  /** Reads the body of a Statement message. */
  void noteStatement(ByteBuf body) {
    String name = Wire.readName(body);
    if (Wire.readByte(body) == 0) {
      put(name, null);
    } else {
      put(
          name,
          body.isReadable()
              ? Analyzer.analyze(ByteBufUtil.getBytes(body), dialect())
              : Sql.UNKNOWN);
    }
  }

  /** With null, the name is removed. */
  private void put(String name, @Nullable Sql text) {
    textWeight +=
        weightOf(text)
            - weightOf(text == null ? statements.remove(name) : statements.put(name, text));
  }

  private static int weightOf(@Nullable Sql text) {
    return text == null || text == Sql.UNKNOWN ? 0 : text.weight();
  }

  /** A message has gone to the appliance unanswered. {@code parses} is known if it is a Parse. */
  void noteCrossing(SessionChange.@Nullable Prepare parses) {
    summary = summary.with(SessionSummary.MAY_END, false).with(SessionSummary.MAY_READ, false);
    latest = parses;
    justBegun = false;
  }

  @Override
  public void begin() {
    summary = summary.with(SessionSummary.MAY_END, true);
    savepoints.clear();
    latest = null;
    justBegun = true;
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return NAME_WEIGHT * (statements.size() + savepoints.size())
        + textWeight
        + (latest == null ? 0 : latest.sql().weight());
  }

  boolean hasSavepoints() {
    return !savepoints.isEmpty();
  }

  void noteTag(String tag) {
    if (SAVEPOINT_TAGS.contains(tag)) {
      savepoints.clear();
    }
  }

  boolean isTimed() {
    return summary.has(SessionSummary.TIMED);
  }

  void apply(EarlyReply answer) {
    if (answer.reported() != reported) {
      // The transaction's end might take the change back.
      summary = summary.with(SessionSummary.MAY_END, false);
      setReported(answer.reported());
    }
    justBegun &=
        answer.rule() == RequestKind.SET
            && answer.runs().stream()
                .flatMap(sql -> requireNonNull(sql.utilities()).stream())
                .allMatch(utility -> utility.changesSettings() && !utility.returnsRow());
    answer.applyTo(this);
    for (Sql sql : answer.runs()) {
      Begin begin = sql.begin();
      boolean readsCommitted =
          begin != null
              ? !begin.serializable() && !begin.repeatableRead()
              : summary.has(SessionSummary.MAY_READ)
                  && requireNonNull(sql.utilities()).stream()
                      .flatMap(utility -> utility.names().stream())
                      .noneMatch(name -> name.contains("transaction_"));
      summary = summary.with(SessionSummary.MAY_READ, readsCommitted);
    }
    if (answer.status() == ServerMessages.IDLE) {
      savepoints.clear();
    }
  }

  @Override
  public void prepare(SessionChange.Prepare statement) {
    latest = statement;
    if (!statement.name().isEmpty()) {
      put(
          Identifiers.truncate(statement.name()),
          statement.sql().utilities() != null && statement.types().length == 0
              ? statement.sql()
              : Sql.UNKNOWN);
    }
  }

  @Override
  public void close(String name) {
    put(Identifiers.truncate(name), null);
    begins.remove(Identifiers.truncate(name));
    latest = null;
  }

  @Override
  public void closeNamedStatements() {
    statements.clear();
    begins.clear();
    textWeight = 0;
    latest = null;
  }

  @Override
  public void savepoint(String name) {
    savepoints.add(name);
  }

  @Override
  public void release(String savepoint) {
    savepoints.subList(savepoints.lastIndexOf(savepoint), savepoints.size()).clear();
  }

  @Override
  public void reset(String setting) {
    assign(setting, null);
  }

  @Override
  public void resetAll(Predicate<String> concerned) {
    summary.scope().keySet().stream().filter(concerned).forEach(this::reset);
  }

  /** Only the settings with a bearing on statements are kept here. */
  @Override
  public void assign(String name, @Nullable String value) {
    if (!SettingNames.isInScope(name)) {
      return;
    }
    latest = null;
    if (status != ServerMessages.IDLE) {
      summary = summary.with(SessionSummary.SCOPE_KNOWN, false);
      return;
    }
    Map<String, String> scope = new HashMap<>(summary.scope());
    scope.compute(name, (key, before) -> value);
    summary = new SessionSummary(summary.flags(), scope);
  }

  @Override
  public Object cacheKey() {
    return List.of(epoch.token(), startup);
  }

  @Override
  public char status() {
    return status;
  }

  @Override
  public boolean mayAnswerBesidesBegin() {
    return (options & EdgeProtocol.MAY_ANSWER) != 0 && epoch.isOffered();
  }

  /** Only the appliance knows whether its connections are all in use. */
  @Override
  public boolean mayAnswerLoneParse(Sql sql, int[] types) {
    return false;
  }

  @Override
  public boolean allows(RequestKind rule) {
    return switch (rule) {
      case BEGIN -> (options & EdgeProtocol.MAY_ANSWER_BEGIN) != 0;
      case PING -> leased;
      case SAVEPOINT -> savepoints.size() < MAX_SAVEPOINTS;
      case END -> summary.has(SessionSummary.MAY_END);
      case CLOSE -> summary.has(SessionSummary.NAMES_KNOWN);
      // Outside a transaction, what a RESET leads to is known only if the scope is.
      case SET, RESET -> status != ServerMessages.IDLE || summary.has(SessionSummary.SCOPE_KNOWN);
      default -> true;
    };
  }

  @Override
  public Map<String, String> reported() {
    return reported;
  }

  @Override
  public Map<String, String> greeting() {
    return greeting;
  }

  @Override
  public Dialect dialect() {
    return dialect;
  }

  @Override
  public boolean holdsNothing() {
    return summary.has(SessionSummary.HOLDS_NOTHING);
  }

  /** The appliance tries it on a server if it has any doubt. */
  @Override
  public boolean mayAssign(String setting) {
    return true;
  }

  @Override
  public boolean overrides(String setting) {
    return summary.scope().containsKey(setting);
  }

  @Override
  public List<String> customSettings() {
    return List.of();
  }

  @Override
  public @Nullable String valueOf(String setting) {
    return summary.scope().get(setting);
  }

  @Override
  public @Nullable String parseScope() {
    return summary.has(SessionSummary.SCOPE_KNOWN) ? summary.scopeText() : null;
  }

  @Override
  public long descriptionLifetime() {
    return leased ? Long.MAX_VALUE : -1;
  }

  @Override
  public @Nullable Sql statement(String name) {
    Sql text = statements.get(Identifiers.truncate(name));
    return text == null || text == Sql.UNKNOWN ? begins.get(name) : text;
  }

  @Override
  public SessionChange.@Nullable Prepare justPrepared() {
    return latest;
  }

  @Override
  public boolean hasStatement(String name) {
    return statements.containsKey(Identifiers.truncate(name));
  }

  @Override
  public boolean isFree(String name) {
    return summary.has(SessionSummary.NAMES_KNOWN)
        && statements.size() < MAX_NAMES
        && !hasStatement(name);
  }

  @Override
  public boolean hasSavepoint(String name) {
    return savepoints.contains(name);
  }

  @Override
  public boolean hasJustBegun() {
    return justBegun;
  }
}
