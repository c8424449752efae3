package dev.pgquiver.shortcut;

import dev.pgquiver.sql.Sql;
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
public record Answer(
    Rule rule,
    byte[] reply,
    Map<String, String> reported,
    boolean ready,
    char status,
    List<Change> changes,
    List<Sql> runs)
    implements Verdict {}
