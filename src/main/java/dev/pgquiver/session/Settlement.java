package dev.pgquiver.session;

import static java.util.Objects.requireNonNullElseGet;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.session.DueReply.Origin;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.OwnStatement;
import dev.pgquiver.state.PendingEffects;
import dev.pgquiver.state.PendingEffects.Flag;
import dev.pgquiver.state.Pin;
import dev.pgquiver.state.SessionState;
import dev.pgquiver.state.Settings;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The pooler's own work between the end of a transaction and its client's ReadyForQuery. */
final class Settlement {
  private Settlement() {}

  /**
   * Takes the next steps on a server that owes nothing. Unless it is busy again afterwards, or
   * channels are returned, the session's state is whole.
   *
   * @return the channels for the shared listener to take over first, perhaps none; else null
   */
  static @Nullable Set<String> proceed(
      Transaction transaction, SessionState session, Listening listening) {
    Overwrite overwrite = transaction.overwrite;
    transaction.overwrite = null;
    if (overwrite != null && overwrite.hasSucceeded(transaction.effects)) {
      // From here on it is as if the replay had run.
      transaction.server.state().noteSettings(session.settings());
    } else if (overwrite != null) {
      transaction.findings = null;
      Replay.alone(transaction, session, session.settings());
      return null;
    }
    if (transaction.hasEffects()) {
      PendingEffects effects = transaction.effects();
      Findings findings = transaction.findings;
      if (Inspection.suffice(findings, effects)) {
        Set<String> channels =
            adopt(
                requireNonNullElseGet(findings, () -> new Findings(false, effects, false)),
                effects,
                transaction,
                session,
                listening);
        // Only now: if the session ends over what was found, its server must count as uninspected.
        transaction.effects = null;
        if (channels != null || transaction.isBusy()) {
          return channels;
        }
      } else if (findings == null || !findings.lastResort) {
        Inspection.askAfter(transaction, session, findings != null && !findings.blind);
        return null;
      } else {
        transaction.effects = null;
        effects.certainPins().forEach(pin -> session.setPinned(pin, true));
        session.setPinned(Pin.UNREAD, true);
        session.mention(effects.assigned());
      }
    }
    if (listening.endOverlap()) {
      return Set.of();
    }
    Settings wanted = session.settings();
    if (wanted.idleLimitMs() > 0
        && !session.isPinned()
        && transaction.policy.mode() != PoolConfig.Mode.SESSION) {
      // Or the server would end itself in the pool.
      wanted = wanted.without(SettingNames.IDLE_LIMIT);
    }
    // The startup values come back before the client hears of the server's defaults.
    if (transaction.server.state().settings() != wanted || transaction.discarded) {
      transaction.discarded = false;
      Replay.alone(transaction, session, wanted);
    }
    return null;
  }

  private static @Nullable Set<String> adopt(
      Findings findings,
      PendingEffects effects,
      Transaction transaction,
      SessionState session,
      Listening listening) {
    Inspection.adopt(findings, effects, transaction, session);
    boolean shares = Listening.canShare(transaction.server);
    if (!effects.has(Flag.CHANNELS)) {
      return effects.has(Flag.NOTIFIED) && !session.pins().contains(Pin.LISTEN) ? Set.of() : null;
    }
    Set<String> channels = new HashSet<>(findings.channels);
    listening.unlisten(effects.unlistened(), channels);
    session.setPinned(Pin.LISTEN, !findings.channels.isEmpty());
    if (shares && (!channels.isEmpty() || effects.has(Flag.NOTIFIED))) {
      return channels;
    }
    if (channels.isEmpty()) {
      stopListening(transaction, session);
    }
    return null;
  }

  /** The server need not listen any more, so it no longer pins. */
  static void stopListening(Transaction transaction, SessionState session) {
    if (session.pins().contains(Pin.LISTEN)) {
      session.setPinned(Pin.LISTEN, false);
      transaction.run(OwnStatement.UNLISTEN, Origin.UPKEEP);
      Frontend.sync(transaction.send('S', Origin.UPKEEP));
    }
  }
}
