package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.sql.Sql;
import java.util.List;
import java.util.Map;

/**
 * The reply that PostgreSQL would give to a batch.
 *
 * @param reply all of it but ParameterStatus and ReadyForQuery
 * @param reported what the session reports afterwards
 * @param ready whether the batch ends in a ReadyForQuery, as opposed to a Flush
 * @param runs the texts that it runs
 */
public record EarlyReply(
    RequestKind rule,
    byte[] reply,
    Map<String, String> reported,
    boolean ready,
    char status,
    List<SessionChange> changes,
    List<Sql> runs)
    implements ReplyPlan {

  public void applyTo(SessionEditor session) {
    changes.forEach(change -> change.applyTo(session));
  }
}
