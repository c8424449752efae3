package dev.pgquiver.core.state;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Identifiers;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a session takes from server to server. Other threads may read its settings, pins and
 * channels, which are replaced and never changed.
 */
public final class SessionState {
  public static final int MAX_STATEMENTS = 10_000;
  public static final int MAX_STATEMENT_BYTES = 16 << 20;
  public static final int MAX_CHANNELS = 10_000;
  private static final int MAX_TEXT_ON_SERVER = MAX_STATEMENT_BYTES / MAX_STATEMENTS;

  /** What it costs to keep a statement or a channel, besides a shared text. */
  private static final int ENTRY_WEIGHT = 200;

  /** Above any session's id. */
  private static final long TENURE_STEP = 1L << 40;

  private final long id;
  private final int pid;
  private final SharedTexts texts;
  private long tenure;
  private boolean definesCode;
  private Reported greeting = Reported.NONE;
  private Set<String> privileged = Set.of();
  private @Nullable Object sequenceMark;
  private final Placeholders defined = new Placeholders();
  private final Placeholders mayHaveDefined = new Placeholders();
  private volatile int toldPid;
  private final Settings requested;
  private Settings startup;
  private Settings settings;
  private Reported reported = Reported.NONE;
  private Set<Pin> pins = Set.of();
  private Set<String> channels = Set.of();
  private Set<String> boundSettings = Set.of();
  private Set<String> mentionedSettings = Set.of();
  private @Nullable Statement unnamed;
  private @Nullable Map<String, Statement> named;
  private int namedBytes;
  private long sharedWeight;
  private long onServerWeight;
  private @Nullable Map<String, Sql> onServer;
  private @Nullable Set<String> changedBegins;
  private @Nullable Set<String> changedNames;

  public SessionState(long id, int pid, Settings startup, SharedTexts texts) {
    this.texts = texts;
    this.pid = pid;
    this.id = id;
    this.tenure = id;
    this.requested = startup;
    this.startup = startup;
    this.settings = startup;
    mayHaveDefined.addAll(startup);
  }

  public long id() {
    return id;
  }

  /** Changes when the session starts afresh, so that what it left on a server is another's. */
  public long tenure() {
    return tenure;
  }

  /** The pid that its client was given. */
  public int pid() {
    return pid;
  }

  /** The last pid of a server that its client was told, or 0. Any thread may ask. */
  public int toldPid() {
    return toldPid;
  }

  public void noteToldPid(int serverPid) {
    toldPid = serverPid;
  }

  /** The custom settings that it has had, and that go on to exist. */
  public Placeholders defined() {
    return defined;
  }

  /** Those too that its statements may have made. */
  public Placeholders mayHaveDefined() {
    return mayHaveDefined;
  }

  private void define(String name) {
    defined.add(name);
    mayHaveDefined.add(name);
  }

  /** What a server reports under the startup settings. */
  public Reported greeting() {
    return greeting;
  }

  public void noteGreeted(Reported told) {
    greeting = told;
    reported = told;
  }

  public boolean isSuperuserLogin() {
    return greeting.isSuperuser();
  }

  /** Whether it has taken a role that may set more than its login. */
  public boolean isElevated() {
    return reported.isSuperuser() && !isSuperuserLogin();
  }

  /** The settings that it has changed and that take a superuser's rights. */
  public Set<String> privileged() {
    return privileged;
  }

  public void setPrivileged(Set<String> names) {
    privileged = Set.copyOf(names);
  }

  /** Stands for its present values of lastval and currval; null if it has none. */
  public @Nullable Object sequenceMark() {
    return sequenceMark;
  }

  public void forgetSequences() {
    sequenceMark = null;
  }

  public Object newSequenceMark() {
    sequenceMark = new Object();
    return sequenceMark;
  }

  /** The settings of the StartupMessage. */
  public Settings requested() {
    return requested;
  }

  /** What RESET returns to: those, and the defaults of its login that servers no longer have. */
  public Settings startup() {
    return startup;
  }

  /** It had these defaults when it began, and keeps them whatever a server's are. */
  public void keepDefaults(Map<String, String> defaults) {
    startup = under(startup, defaults);
    settings = under(settings, defaults);
  }

  private static Settings under(Settings own, Map<String, String> defaults) {
    Map<String, String> all = new HashMap<>(defaults);
    all.putAll(own.values());
    return Settings.of(all);
  }

  /** A login trigger has set these. As in PostgreSQL, RESET does not return to them. */
  public void beginWith(Map<String, String> triggered) {
    triggered.forEach(
        (name, value) -> {
          if (Objects.equals(settings.values().get(name), startup.values().get(name))) {
            assign(name, value);
          }
        });
  }

  /** Equal for sessions that differ at most in their application's name, with rare exceptions. */
  public long startupKey() {
    Map<String, String> values = startup().values();
    String name = values.get(SettingNames.APPLICATION);
    return startup().hashCode()
        - (name == null ? 0 : SettingNames.APPLICATION.hashCode() ^ name.hashCode());
  }

  public Settings settings() {
    return settings;
  }

  /** {@code bound} says which of the values that change may have come as bound parameters. */
  public void changeSettings(Settings next, Predicate<String> bound) {
    Set<String> hidden = new HashSet<>();
    next.values()
        .forEach(
            (name, value) -> {
              define(name);
              if (value.equals(settings.values().get(name))
                  ? boundSettings.contains(name)
                  : bound.test(name)) {
                hidden.add(name);
              }
            });
    boundSettings = hidden.equals(boundSettings) ? boundSettings : Set.copyOf(hidden);
    settings = next;
  }

  public void assign(String name, @Nullable String value) {
    define(name);
    changeSettings(settings.with(name, value), changed -> false);
  }

  public void reset(String name) {
    assign(name, startup.values().get(name));
  }

  public void resetAll(Predicate<String> concerned) {
    tenure += TENURE_STEP;
    settings.values().keySet().stream().filter(concerned).forEach(this::reset);
  }

  /** The settings whose values operators must not see. */
  public Set<String> boundSettings() {
    return boundSettings;
  }

  /** Custom settings that a cursor or statement on the pinned server may yet set. */
  public Set<String> mentionedSettings() {
    return mentionedSettings;
  }

  public void mention(Collection<String> names) {
    if (isPinned() && !mentionedSettings.containsAll(names)) {
      mentionedSettings =
          Stream.concat(mentionedSettings.stream(), names.stream())
              .filter(SettingNames::isCustom)
              .limit(Settings.MAX_COUNT)
              .collect(Collectors.toUnmodifiableSet());
    }
  }

  /** What the client has been told with ParameterStatus. */
  public Reported reported() {
    return reported;
  }

  public void noteReported(Reported told) {
    reported = told;
  }

  public Set<Pin> pins() {
    return pins;
  }

  public boolean isPinned() {
    return !pins.isEmpty();
  }

  public void noteDefinesCode() {
    definesCode = true;
  }

  /** Whether its server may hold code that the catalog does not show. */
  public boolean mayHideCode() {
    return pins.contains(Pin.UNREAD) || (definesCode && pins.contains(Pin.TEMPORARY_TABLE));
  }

  public void setPinned(Pin pin, boolean pinned) {
    if (!pinned && pin == Pin.PREPARED_STATEMENT) {
      onServer = null;
    }
    if (pins.contains(pin) == pinned) {
      return;
    }
    Set<Pin> next = EnumSet.of(pin);
    next.addAll(pins);
    if (!pinned) {
      next.remove(pin);
    }
    pins = Collections.unmodifiableSet(next);
    if (pins.isEmpty()) {
      mentionedSettings = Set.of();
    }
  }

  /** The channels on which the shared listener serves it. */
  public Set<String> channels() {
    return channels;
  }

  public void setChannels(Set<String> next) {
    if (next.size() > MAX_CHANNELS) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a session can listen on " + MAX_CHANNELS + " channels; UNLISTEN some");
    }
    channels = Set.copyOf(next);
  }

  /** The empty name is that of the unnamed statement. */
  public @Nullable Statement statement(String name) {
    return name.isEmpty() ? unnamed : named == null ? null : named.get(Identifiers.truncate(name));
  }

  /** The text behind a name, whether the session carries it or only its pinned server has it. */
  public @Nullable Sql textOf(String name) {
    Statement statement = statement(name);
    return statement != null
        ? statement.sql()
        : onServer == null ? null : onServer.get(Identifiers.truncate(name));
  }

  /** The named statements that it carries. */
  public Map<String, Statement> statements() {
    return named == null ? Map.of() : Collections.unmodifiableMap(named);
  }

  public boolean hasRoomFor(Statement statement) {
    return hasRoomFor(statement.key().size());
  }

  public boolean hasRoomFor(int bytes) {
    return (named == null || named.size() < MAX_STATEMENTS)
        && namedBytes + bytes <= MAX_STATEMENT_BYTES;
  }

  /** Whether it is far from the limits on statements. */
  public boolean hasAmpleRoom() {
    return statements().size() < MAX_STATEMENTS / 2 && namedBytes < MAX_STATEMENT_BYTES / 2;
  }

  /** Sets or, with null, removes a statement. */
  public void put(String name, @Nullable Statement statement) {
    if (name.isEmpty()) {
      unnamed = statement;
      return;
    }
    if (named == null) {
      named = new ConcurrentHashMap<>(4);
    }
    String key = texts.name(Identifiers.truncate(name));
    sharedWeight += statement == null ? 0 : statement.share(texts);
    Statement before = statement == null ? named.remove(key) : named.put(key, statement);
    sharedWeight -= before == null ? 0 : before.unshare(texts);
    namedBytes += sizeOf(statement) - sizeOf(before);
    if (changedNames != null) {
      changedNames.add(key);
    }
    if (isBegin(statement) || isBegin(before)) {
      if (changedBegins == null) {
        changedBegins = new HashSet<>();
      }
      changedBegins.add(key);
    }
  }

  private static int sizeOf(@Nullable Statement statement) {
    return statement == null ? 0 : statement.key().size();
  }

  private static boolean isBegin(@Nullable Statement statement) {
    return statement != null && statement.sql().begin() != null;
  }

  /** The names that have started or stopped meaning a plain BEGIN since the last call. */
  public Set<String> takeChangedBegins() {
    Set<String> taken = changedBegins;
    changedBegins = null;
    return taken == null ? Set.of() : taken;
  }

  /** From the first call on, the names that were set or removed. The caller clears it. */
  public Set<String> changedNames() {
    if (changedNames == null) {
      changedNames = new HashSet<>(0);
    }
    return changedNames;
  }

  /** Notes or, with null, forgets a name that the pinned server itself may know. */
  public void putOnServer(String name, @Nullable Sql sql) {
    if (onServer == null) {
      onServer = new HashMap<>();
      onServerWeight = 0;
    }
    onServerWeight -= weightOnServer(onServer.get(Identifiers.truncate(name)));
    if (sql == null) {
      onServer.remove(Identifiers.truncate(name));
    } else if (onServer.size() < MAX_STATEMENTS) {
      // Until the server has answered, it may as well keep an earlier statement of this name.
      onServer.merge(
          Identifiers.truncate(name),
          sql.text().length > MAX_TEXT_ON_SERVER ? Sql.UNKNOWN : sql,
          (earlier, later) -> Sql.UNKNOWN);
    }
    onServerWeight += weightOnServer(onServer.get(Identifiers.truncate(name)));
  }

  private static int weightOnServer(@Nullable Sql sql) {
    return sql == null ? 0 : ENTRY_WEIGHT + sql.weight();
  }

  /** About how many bytes it keeps in memory beyond what every session does, less shared texts. */
  public long weight() {
    return (long) ENTRY_WEIGHT
            * ((named == null ? 0 : named.size()) + channels.size() + mayHaveDefined.names().size())
        + (onServer == null ? 0 : onServerWeight)
        + (unnamed == null ? 0 : unnamed.sql().weight())
        + settings.weight()
        + startup.weight();
  }

  /** How much of {@link SharedTexts} it holds. */
  public long sharedWeight() {
    return sharedWeight;
  }

  /** Its part of that, as other sessions hold the same. Any thread may ask. */
  public long fairShare() {
    return statements().values().stream().mapToLong(Statement::fairShare).sum();
  }

  public void removeNamedStatements() {
    List.copyOf(statements().keySet()).forEach(name -> put(name, null));
    onServer = null;
  }

  /** What DISCARD ALL does, but for the channels, which the shared listener must hear of. */
  public void discardAll() {
    tenure += TENURE_STEP;
    removeNamedStatements();
    changeSettings(startup, name -> false);
    sequenceMark = null;
    privileged = Set.of();
    for (Pin pin : pins) {
      setPinned(pin, pin.outlastsDiscardAll());
    }
  }
}
