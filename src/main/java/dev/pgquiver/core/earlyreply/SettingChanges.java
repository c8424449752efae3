package dev.pgquiver.core.earlyreply;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.UtilityStatement;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What one batch does to a session's settings. Values come from the last time that the same batch
 * succeeded. A method returns false if its statement needs a server even then.
 */
final class SettingChanges {
  private static final byte[] NO_ROW = {};

  private final SessionView session;
  private final ReplyCache replyCache;
  private final List<SessionChange> changes;
  private final Set<String> assigned = new HashSet<>(0);

  /** Null if the batch names no setting, and so cannot fail. */
  private final ReplyCache.@Nullable Key key;

  private final ReplyCache.@Nullable Outcome outcome;
  private Map<String, String> reported;
  private int rows;

  SettingChanges(
      SessionView session,
      List<Sql> runs,
      List<UtilityStatement> utilities,
      ReplyCache replyCache,
      List<SessionChange> changes,
      long now) {
    this.session = session;
    this.replyCache = replyCache;
    this.changes = changes;
    this.reported = session.reported();
    this.key = utilities.isEmpty() ? null : keyOf(runs, utilities, session);
    this.outcome = key == null ? null : replyCache.outcome(key, now);
  }

  private static ReplyCache.@Nullable Key keyOf(
      List<Sql> runs, List<UtilityStatement> utilities, SessionView session) {
    List<String> names =
        utilities.stream()
            .filter(
                utility ->
                    utility.changesSettings() || utility.kind() == UtilityStatement.Kind.RESET_ALL)
            .flatMap(
                utility ->
                    (utility.kind() == UtilityStatement.Kind.RESET_ALL
                            ? session.customSettings()
                            : utility.names())
                        .stream())
            .toList();
    if (names.isEmpty()) {
      return null;
    }
    // A DateStyle such as "ISO" keeps the other half of the value that it replaces.
    String context =
        String.join(
            "\0",
            String.valueOf(session.status()),
            session.valueOf(SettingNames.ROLE),
            session.valueOf(SettingNames.SESSION_USER),
            names.contains("datestyle") ? session.reported().get("DateStyle") : "",
            session.reported().get("standard_conforming_strings"),
            session.reported().get("client_encoding"),
            session.valueOf("client_min_messages"),
            String.join(" ", names));
    String text =
        runs.stream().map(sql -> new String(sql.text(), ISO_8859_1)).collect(joining("\0"));
    return new ReplyCache.Key(session.cacheKey(), context, text);
  }

  boolean assign(List<String> names) {
    names.forEach(this::repeat);
    return names.stream().allMatch(session::mayAssign)
        && !names.contains(SettingNames.SESSION_USER);
  }

  /** Gives the setting the value that it had after the last time. */
  private void repeat(String name) {
    assigned.add(name);
    if (outcome != null) {
      changes.add(new SessionChange.Assign(name, outcome.values().get(name)));
      report(outcome.reported(), parameter -> SettingNames.reports(parameter, name));
    }
  }

  boolean reset(String name) {
    // A custom setting goes on to exist, with a default that only a server knows.
    if (SettingNames.isCustom(name)) {
      repeat(name);
      return true;
    }
    changes.add(new SessionChange.Reset(name));
    report(session.greeting(), parameter -> SettingNames.reports(parameter, name));
    // Each of the two has a bearing on the other.
    boolean hasRole = session.overrides(SettingNames.ROLE) || assigned.contains(SettingNames.ROLE);
    return !SettingNames.isRoleOrUser(name)
        || !(session.overrides(SettingNames.SESSION_USER)
            || (name.equals(SettingNames.SESSION_USER) && hasRole));
  }

  boolean resetAll() {
    report(
        session.greeting(),
        parameter -> !SettingNames.reports(parameter, SettingNames.SESSION_USER));
    session.customSettings().forEach(this::repeat);
    return changes.add(new SessionChange.ResetAll());
  }

  boolean discardAll() {
    report(session.greeting(), parameter -> true);
    return changes.add(new SessionChange.DiscardAll());
  }

  private void report(Map<String, String> source, Predicate<String> concerned) {
    source.forEach(
        (parameter, value) -> {
          if (!value.equals(reported.get(parameter))
              && SettingNames.isSettable(parameter)
              && concerned.test(parameter)) {
            reported = new HashMap<>(reported);
            reported.put(parameter, value);
          }
        });
  }

  /** The body of the batch's next DataRow. */
  byte[] nextRow() {
    rows++;
    return outcome == null ? NO_ROW : outcome.rows().get(rows - 1);
  }

  Map<String, String> reported() {
    return reported;
  }

  /** Null unless the batch has yet to be seen to succeed. */
  @Nullable ReplyRecorder recorder() {
    return key != null && outcome == null
        ? new SettingRecorder(replyCache, key, assigned, rows)
        : null;
  }
}
