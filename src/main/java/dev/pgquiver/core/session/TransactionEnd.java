package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNullElseGet;

import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.PendingEffects.Flag;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The pooler's own work between the end of a transaction and its client's ReadyForQuery. */
final class TransactionEnd {
  private TransactionEnd() {}

  /**
   * Takes the next steps on a server that owes nothing. Unless it is busy again afterwards, or
   * channels are returned, the session's state is whole.
   *
   * @return the channels for the shared listener to take over first, perhaps none; else null
   */
  static @Nullable Set<String> proceed(
      Transaction transaction, SessionState session, Listening listening) {
    Overwrite overwrite = transaction.takeOverwrite();
    if (overwrite != null && overwrite.hasSucceeded(transaction.effectsIfAny())) {
      // From here on it is as if the replay had run.
      transaction.server.state().noteSettings(session.settings());
    } else if (overwrite != null) {
      transaction.dropInspection();
      Replay.alone(transaction, session, session.settings());
      return null;
    }
    if (transaction.hasEffects()) {
      PendingEffects effects = transaction.effects();
      InspectionResult inspected = transaction.inspected();
      if (Inspection.suffice(inspected, effects)) {
        Set<String> channels =
            adopt(
                requireNonNullElseGet(inspected, () -> new InspectionResult(false, effects, false)),
                effects,
                transaction,
                session,
                listening);
        // Only now: if the session ends over what was found, its server must count as uninspected.
        transaction.noteEffectsSettled();
        if (channels != null || transaction.isBusy()) {
          return channels;
        }
      } else if (inspected == null || !inspected.lastResort) {
        Inspection.askAfter(transaction, session, inspected != null && !inspected.blind);
        return null;
      } else {
        transaction.noteEffectsSettled();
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
    if (transaction.server.state().settings() != wanted || transaction.discarded()) {
      transaction.noteSettingsRestored();
      Replay.alone(transaction, session, wanted);
    }
    return null;
  }

  private static @Nullable Set<String> adopt(
      InspectionResult inspected,
      PendingEffects effects,
      Transaction transaction,
      SessionState session,
      Listening listening) {
    Inspection.adopt(inspected, effects, transaction, session);
    boolean shares = Listening.canShare(transaction.server);
    if (!effects.has(Flag.CHANNELS)) {
      return effects.has(Flag.NOTIFIED) && !session.pins().contains(Pin.LISTEN) ? Set.of() : null;
    }
    Set<String> channels = new HashSet<>(inspected.channels);
    listening.unlisten(effects.unlistened(), channels);
    session.setPinned(Pin.LISTEN, !inspected.channels.isEmpty());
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
      ClientMessages.sync(transaction.send('S', Origin.UPKEEP));
    }
  }
}
