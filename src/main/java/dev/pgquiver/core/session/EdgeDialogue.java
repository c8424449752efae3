package dev.pgquiver.core.session;

import dev.pgquiver.core.earlyreply.SessionSummary;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.core.state.Statement;
import io.netty.buffer.ByteBuf;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What a session tells its edge beyond the Postgres protocol. */
final class EdgeDialogue {
  /** An edge answers no batch that is longer than 512 bytes. */
  private static final int MAX_BEGIN_TEXT = 400;

  private boolean mayAnswerBegin;
  private boolean mayAnswer;
  private boolean sharesDescriptions;
  private boolean timed;
  private boolean toldTimed;

  private int noReady;
  private int toldOptions = -1;

  /** Null while it is not known which summary of the session the edge has. */
  private @Nullable SessionSummary toldSummary = SessionSummary.FRESH;

  private @Nullable Settings scopeOf;
  private Map<String, String> scope = Map.of();
  private boolean askedToMove;

  void allowEarlyAnswers(Policy policy, boolean hasIdleLimit, boolean isDown) {
    mayAnswerBegin = policy.answersBegin();
    mayAnswer = policy.config().answersEarly() && !isDown;
    sharesDescriptions = policy.sharesDescriptions();
    timed = hasIdleLimit;
  }

  /** Whether the edge may answer more than BEGIN. */
  boolean mayAnswer() {
    return mayAnswer;
  }

  private int options() {
    // Until a summary has told it of an idle limit, the edge would hold a BEGIN back, and the
    // session would seem idle here.
    boolean begin = mayAnswerBegin && (!timed || toldTimed);
    return (begin ? EdgeProtocol.MAY_ANSWER_BEGIN : 0) | (mayAnswer ? EdgeProtocol.MAY_ANSWER : 0);
  }

  /** The edge counts the ReadyForQuery that are due, and must learn of one that will not come. */
  void noteNoReady() {
    noReady++;
  }

  /** Call it between two messages to the client. */
  void update(Outlet out, Set<String> changedBegins, SessionState session) {
    int options = options();
    for (; noReady > 0; noReady--) {
      Wire.empty(out.buffer(), EdgeProtocol.NO_READY);
    }
    if (toldOptions != options) {
      toldOptions = options;
      Wire.message(out.buffer(), EdgeProtocol.OPTIONS, new byte[] {(byte) options});
    }
    for (String name : changedBegins) {
      Statement statement = session.statement(name);
      ByteBuf message = out.buffer();
      int start = Wire.begin(message, EdgeProtocol.BEGIN_STATEMENT);
      Wire.writeName(message, name);
      if (statement != null
          && statement.sql().begin() != null
          && statement.types().length == 0
          && statement.sql().text().length <= MAX_BEGIN_TEXT) {
        message.writeBytes(statement.sql().text());
      }
      Wire.end(message, start);
    }
  }

  /** Tells the edge of the statements that have come or gone without its knowing. */
  void tellStatements(Outlet out, SessionState session) {
    if (session.changedNames().isEmpty()) {
      return;
    }
    for (String name : session.changedNames()) {
      Statement statement = session.statement(name);
      ByteBuf message = out.buffer();
      int start = Wire.begin(message, EdgeProtocol.STATEMENT);
      Wire.writeName(message, name);
      message.writeBoolean(statement != null);
      if (statement != null
          && statement.sql().utilities() != null
          && statement.types().length == 0) {
        message.writeBytes(statement.sql().text());
      }
      Wire.end(message, start);
    }
    session.changedNames().clear();
  }

  /**
   * The edge has answered a batch and changed its copy of the summary, so a new one must be sent.
   */
  void noteAnswered() {
    toldSummary = null;
  }

  private int flags(SessionState session, @Nullable PendingEffects effects) {
    boolean free = !session.isPinned();
    boolean namesKnown =
        free && session.hasAmpleRoom() && (effects == null || effects.keepsNames());
    boolean scopeKnown = free && sharesDescriptions && (effects == null || effects.keepsScope());
    return (free && session.channels().isEmpty() ? SessionSummary.HOLDS_NOTHING : 0)
        | (namesKnown ? SessionSummary.NAMES_KNOWN : 0)
        | (scopeKnown ? SessionSummary.SCOPE_KNOWN : 0)
        | (timed ? SessionSummary.TIMED : 0);
  }

  /**
   * Call it before a ReadyForQuery that the client is waiting for. {@code proven} are the flags
   * that its transaction has earned.
   */
  void summarize(Outlet out, SessionState session, @Nullable PendingEffects effects, int proven) {
    int flags = flags(session, effects) | proven;
    toldTimed = timed;
    if (scopeOf != session.settings()) {
      scopeOf = session.settings();
      scope =
          scopeOf.values().entrySet().stream()
              .filter(
                  setting ->
                      SettingNames.isInScope(setting.getKey())
                          && !setting
                              .getValue()
                              .equals(session.requested().values().get(setting.getKey())))
              .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, Map.Entry::getValue));
    }
    if (toldSummary == null || toldSummary.flags() != flags || !toldSummary.scope().equals(scope)) {
      SessionSummary summary = new SessionSummary(flags, scope);
      summary.write(out.buffer());
      toldSummary =
          summary.with(SessionSummary.MAY_END, false).with(SessionSummary.MAY_READ, false);
    }
  }

  void askToMove(Outlet out) {
    if (!askedToMove) {
      Wire.empty(out.buffer(), EdgeProtocol.PLEASE_MOVE);
    }
    askedToMove = true;
  }

  void refuseMove(Outlet out) {
    askedToMove = false;
    Wire.empty(out.buffer(), EdgeProtocol.STATE);
  }
}
