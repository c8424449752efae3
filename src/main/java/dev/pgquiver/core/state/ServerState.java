package dev.pgquiver.core.state;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.SettingNames;
import io.netty.buffer.ByteBuf;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What one server connection holds. A method that hands out something to send also records it, so
 * its result must be sent.
 */
public final class ServerState {
  public static final String WIPE =
      OwnStatement.BEGIN.sql()
          + ";SET SESSION AUTHORIZATION DEFAULT;RESET ROLE;RESET ALL;CLOSE ALL;UNLISTEN *;SELECT"
          + " pg_catalog.pg_advisory_unlock_all();DISCARD TEMP;COMMIT";
  private static final long NOBODY = 0;
  private static final long SOMEBODY = -1;

  private final StatementCache statements = new StatementCache();
  private final Set<OwnStatement> ownStatements = EnumSet.noneOf(OwnStatement.class);
  private final Set<LeftoverState> leftover = EnumSet.noneOf(LeftoverState.class);
  private final long origin;
  private @Nullable String connectQuery;
  private @Nullable Object sequences;
  private @Nullable Catalog catalog;
  private final Reported greeting;
  private final Placeholders placeholders = new Placeholders();
  private Settings startup = Settings.NONE;
  private Set<String> predefined = Set.of();

  /** Whether a cached plan may rest on names or settings that no longer hold. */
  private boolean stalePlans;

  /** The session whose values may have been folded into its plans. */
  private long plansOf = NOBODY;

  /** The same for its {@link Settings#foldingStyle}. */
  private @Nullable Object styleOfPlans;

  private boolean privateLogin;
  private boolean usedTemporary;
  private Reported reported;
  private Settings settings = Settings.NONE;
  private @Nullable Statement unnamed;
  private long lastSession = NOBODY;
  private boolean lent;

  /** What a login trigger has set, if it may have left more that no query brings back. */
  private @Nullable Settings opaqueLogin;

  /**
   * The connect query, if there is one, has run.
   *
   * @param origin equal for connections to which the same OIDs mean the same
   */
  public ServerState(Reported reported, @Nullable String connectQuery, long origin) {
    this.origin = origin;
    this.reported = reported;
    this.greeting = reported;
    this.connectQuery = connectQuery;
  }

  public long origin() {
    return origin;
  }

  /** A login trigger has made these settings. If {@code opaque}, it may have left more. */
  public void noteLogin(Settings triggered, boolean opaque) {
    settings = triggered;
    opaqueLogin = opaque ? triggered : null;
  }

  /** A login trigger has left what belongs to one session, so it serves one and is then closed. */
  public void notePrivateLogin() {
    privateLogin = true;
    settings = startup;
  }

  public boolean hasPrivateLogin() {
    return privateLogin;
  }

  /** Whether a wipe would lose what its login has left, so that it is replaced instead. */
  public boolean hasOpaqueLoginState() {
    return opaqueLogin != null;
  }

  /** Whether that would be lost in handing it to this session. */
  public boolean wouldLoseLoginState(long session, Settings wanted) {
    Settings login = opaqueLogin;
    return login != null
        && lent
        && (needsWipe(session, wanted)
            || settings.changeTo(wanted, false).stream()
                .anyMatch(
                    step ->
                        step == Settings.RESET_ALL
                            || (step.value() == null
                                && SettingNames.isCustom(step.name())
                                && !login.values().containsKey(step.name()))));
  }

  /** What it reported when it was opened. */
  public Reported greeting() {
    return greeting;
  }

  /** The parameters that it was opened with, to which a RESET returns there. Most have none. */
  public Settings startup() {
    return startup;
  }

  /** Custom settings that it is known to have had from its start, as any new session would. */
  public Set<String> predefined() {
    return predefined;
  }

  public void noteOpened(Settings parameters, Set<String> existing) {
    startup = parameters;
    predefined = existing;
  }

  /** The custom settings that sessions may have made there. No wipe removes them. */
  public Placeholders placeholders() {
    return placeholders;
  }

  /** This has run after the connect query, and is part of it from now on. */
  public void extendConnectQuery(String query) {
    connectQuery = connectQuery == null ? query : connectQuery + "\n;" + query;
  }

  public Reported reported() {
    return reported;
  }

  /** Notes a ParameterStatus. */
  public void report(ByteBuf body) {
    reported = reported.with(Wire.readText(body), Wire.readText(body));
  }

  public Settings settings() {
    return settings;
  }

  /** The {@link SessionState#tenure} under which it is held, or was held last. */
  public long lastSession() {
    return lastSession;
  }

  boolean isUsed() {
    return lent;
  }

  /** Whether any session with these settings can have it as it is. */
  public boolean fits(Settings wanted) {
    return settings == wanted && leftover.isEmpty();
  }

  public void note(LeftoverState left) {
    if (left != LeftoverState.CONNECT_QUERY_UNDONE || connectQuery != null || opaqueLogin != null) {
      leftover.add(left);
    }
  }

  public boolean needsReset() {
    return !leftover.isEmpty();
  }

  public boolean isPidKnown() {
    return leftover.contains(LeftoverState.KNOWN_PID);
  }

  public boolean mustClose() {
    return (privateLogin && lent)
        || (!leftover.isEmpty() && leftover.stream().anyMatch(left -> left.permanent));
  }

  /** The queries that rid it of what another session left; none in the common case. */
  public List<String> handTo(long session, Settings wanted) {
    boolean wipe = needsWipe(session, wanted);
    lastSession = session;
    lent = true;
    return wipe ? startAfresh(WIPE) : List.of();
  }

  private boolean needsWipe(long session, Settings wanted) {
    return needsReset()
        ? lastSession != session
        // A RESET would also undo what the connect query set.
        : connectQuery != null && !wanted.values().keySet().containsAll(settings.values().keySet());
  }

  /** The queries that return it to the state in which it was opened. */
  public List<String> discardAll() {
    sequences = null;
    noteStatementsDropped();
    return startAfresh("DISCARD ALL");
  }

  private List<String> startAfresh(String query) {
    noteWiped();
    unnamed = null;
    return connectQuery == null ? List.of(query) : List.of(query, connectQuery);
  }

  private void noteWiped() {
    leftover.removeIf(left -> !left.permanent);
    if (opaqueLogin != null) {
      leftover.add(LeftoverState.LOGIN_STATE_LOST);
    }
    noteSettings(Settings.NONE);
  }

  /** The steps that give it these settings. */
  public List<Settings.Assignment> changeTo(Settings wanted, boolean roleFirst) {
    Settings before = settings;
    noteSettings(wanted);
    if (before == wanted) {
      return List.of();
    }
    List<Settings.Assignment> steps = before.changeTo(wanted, roleFirst);
    if (steps.contains(Settings.RESET_ALL)) {
      note(LeftoverState.CONNECT_QUERY_UNDONE);
    }
    return steps;
  }

  /** It has come by these without a {@link #changeTo}. */
  public void noteSettings(Settings found) {
    if (found != settings) {
      stalePlans |= !found.outputStyle().equals(settings.outputStyle());
      placeholders.addAll(found);
    }
    settings = found;
  }

  /** Whether it needs more than its settings changed before this session's transaction. */
  public boolean needsUpkeep(Placeholders defined) {
    return stalePlans || !hasAllOf(defined);
  }

  private boolean hasAllOf(Placeholders defined) {
    return defined.names().isEmpty() || placeholders.names().containsAll(defined.names());
  }

  /** Those of these custom settings that it has to be given. */
  public List<String> define(Placeholders defined) {
    if (hasAllOf(defined)) {
      return List.of();
    }
    List<String> missing =
        defined.names().stream().filter(name -> !placeholders.names().contains(name)).toList();
    missing.forEach(placeholders::add);
    return missing;
  }

  /** Returns whether its plans must be discarded now. */
  public boolean takeStalePlans() {
    boolean stale = stalePlans;
    stalePlans = false;
    plansOf = stale ? NOBODY : plansOf;
    return stale;
  }

  /**
   * A session's values may be folded into plans. Returns whether another's must be discarded first.
   */
  public boolean foldFor(long session) {
    boolean foreign = plansOf != NOBODY && plansOf != session;
    plansOf = session;
    return foreign;
  }

  /** The same for values that all sessions of one style share. */
  public boolean foldIn(Object style) {
    boolean foreign = styleOfPlans != null && !styleOfPlans.equals(style);
    styleOfPlans = style;
    return foreign;
  }

  /** Its plans may not have been discarded after all. */
  public void doubtPlans() {
    plansOf = SOMEBODY;
    styleOfPlans = SOMEBODY;
  }

  /** A client's DISCARD ALL has run. */
  public void noteDiscarded() {
    sequences = null;
    noteStatementsDropped();
    noteWiped();
    note(LeftoverState.CONNECT_QUERY_UNDONE);
    // So that even the same session gets the connect query again.
    lastSession = NOBODY;
  }

  /** What it ran by an earlier catalog may have left more than was known then. */
  public void noteCatalog(Catalog current) {
    if (current == catalog) {
      return;
    }
    if (catalog != null && catalog.generation() != current.generation()) {
      // A function's plans keep the tables that its names meant when an earlier client called it.
      stalePlans = true;
      if (!current.hasEffectsOf(catalog)) {
        note(LeftoverState.UNSEEN_STATE);
      }
    }
    catalog = current;
  }

  /** Whether its values of lastval and currval are those of the session with this mark. */
  public boolean hasSequencesOf(@Nullable Object mark) {
    return mark != null && mark == sequences;
  }

  public boolean hasSequencesOtherThan(@Nullable Object mark) {
    return sequences != null && sequences != mark;
  }

  /** With null, it has none. With an object that is no session's mark, it has a mixture. */
  public void noteSequences(@Nullable Object mark) {
    sequences = mark;
  }

  /** Whether temporary tables may have fixed its temp_buffers, which nothing undoes. */
  public boolean usedTemporary() {
    return usedTemporary;
  }

  public void noteUsedTemporary() {
    usedTemporary = true;
  }

  public StatementCache statements() {
    return statements;
  }

  public void noteStatementsDropped() {
    statements.clear();
    ownStatements.clear();
  }

  /** Returns whether the statement has yet to be prepared. */
  public boolean use(OwnStatement statement) {
    return ownStatements.add(statement);
  }

  /** Code out of our sight has dropped one of the pooler's statements, and perhaps the rest. */
  public void doubtOwnStatements() {
    ownStatements.clear();
    note(LeftoverState.UNKNOWN_STATEMENTS);
  }

  public boolean mayHaveStrayStatements() {
    return leftover.contains(LeftoverState.UNKNOWN_STATEMENTS);
  }

  /** Its Parse did not succeed. */
  public void forget(OwnStatement statement) {
    ownStatements.remove(statement);
  }

  /** The client's statement that it has as its unnamed one. */
  public @Nullable Statement unnamed() {
    return unnamed;
  }

  public void noteUnnamed(@Nullable Statement statement) {
    unnamed = statement;
  }

  /** Writes the messages that bring a new connection to the same state. */
  public void writeCopy(ByteBuf out) {
    ClientMessages.query(out, settings.restoreAll());
    ownStatements.forEach(statement -> statement.writeParse(out));
    ClientMessages.sync(out);
    statements.writeParses(out);
  }
}
