package dev.pgquiver.state;

import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Wire;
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
          + " pg_catalog.pg_advisory_unlock_all();DISCARD TEMP;DISCARD SEQUENCES;COMMIT";
  private static final long NOBODY = 0;

  private final StatementCache statements = new StatementCache();
  private final Set<OwnStatement> ownStatements = EnumSet.noneOf(OwnStatement.class);
  private final Set<Residue> residue = EnumSet.noneOf(Residue.class);
  private final @Nullable String connectQuery;
  private Reported reported;
  private Settings settings = Settings.NONE;
  private @Nullable Statement unnamed;
  private long lastSession = NOBODY;

  /** The connect query, if there is one, has run. */
  public ServerState(Reported reported, @Nullable String connectQuery) {
    this.reported = reported;
    this.connectQuery = connectQuery;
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

  /** The session that has it, or had it last. */
  public long lastSession() {
    return lastSession;
  }

  /** Whether any session with these settings can have it as it is. */
  public boolean fits(Settings wanted) {
    return settings == wanted && residue.isEmpty();
  }

  public void note(Residue left) {
    if (left != Residue.CONNECT_QUERY_UNDONE || connectQuery != null) {
      residue.add(left);
    }
  }

  public boolean needsReset() {
    return !residue.isEmpty();
  }

  public boolean mustClose() {
    return !residue.isEmpty() && residue.stream().anyMatch(left -> left.permanent);
  }

  /** The queries that rid it of what another session left; none in the common case. */
  public List<String> handTo(long session, Settings wanted) {
    boolean wipe =
        needsReset()
            ? lastSession != session
            // A RESET would also undo what the connect query set.
            : connectQuery != null
                && !wanted.values().keySet().containsAll(settings.values().keySet());
    lastSession = session;
    return wipe ? startAfresh(WIPE) : List.of();
  }

  /** The queries that return it to the state in which it was opened. */
  public List<String> discardAll() {
    noteStatementsDropped();
    return startAfresh("DISCARD ALL");
  }

  private List<String> startAfresh(String query) {
    noteWiped();
    unnamed = null;
    return connectQuery == null ? List.of(query) : List.of(query, connectQuery);
  }

  private void noteWiped() {
    residue.removeIf(left -> !left.permanent);
    settings = Settings.NONE;
  }

  /** The steps that give it these settings. */
  public List<Settings.Assignment> changeTo(Settings wanted) {
    Settings before = settings;
    settings = wanted;
    return before == wanted ? List.of() : before.changeTo(wanted);
  }

  /** It has been asked, and has these. */
  public void noteSettings(Settings found) {
    settings = found;
  }

  /** A client's DISCARD ALL has run. */
  public void noteDiscarded() {
    noteStatementsDropped();
    noteWiped();
    note(Residue.CONNECT_QUERY_UNDONE);
    // So that even the same session gets the connect query again.
    lastSession = NOBODY;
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
    note(Residue.UNKNOWN_STATEMENTS);
  }

  public boolean mayHaveStrayStatements() {
    return residue.contains(Residue.UNKNOWN_STATEMENTS);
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
    Frontend.query(out, settings.restoreAll());
    ownStatements.forEach(statement -> statement.writeParse(out));
    Frontend.sync(out);
    statements.writeParses(out);
  }
}
