package dev.pgquiver.core.earlyreply;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Begin;
import dev.pgquiver.core.sql.Identifiers;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.sql.UtilityStatement;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The rules by which a batch is answered without a server. It plays the batch through, and changes
 * nothing. docs/edge.md has the same rules as a table.
 */
public final class EarlyReplyPlanner {
  private static final byte[] VOID_ROW = {0, 1, 0, 0, 0, 0};
  private static final byte[] NO_DESCRIPTION = {};

  private final SessionView session;
  private final List<Sql> runs;
  private final SettingChanges settings;
  private final ByteBuf reply = Unpooled.buffer(64);
  private final List<SessionChange> changes = new ArrayList<>(2);
  private final Set<String> parsed = new HashSet<>(0);
  private final int statements;
  private final boolean begins;
  private char status;
  private boolean ready = true;
  private RequestKind rule = RequestKind.CLOSE;

  /** The one statement that is prepared or described and does not run. */
  private MessageBatch.@Nullable Parse subject;

  private boolean described;
  private boolean hasRun;

  /** Where in the reply its description belongs. */
  private int descriptionAt;

  private EarlyReplyPlanner(
      MessageBatch batch, SessionView session, ReplyCache replyCache, long now) {
    this.session = session;
    this.runs = batch.runs();
    this.status = session.status();
    this.begins = batch.begins();
    List<UtilityStatement> utilities = new ArrayList<>(2);
    runs.forEach(sql -> utilities.addAll(utilitiesOf(sql)));
    this.settings = new SettingChanges(session, runs, utilities, replyCache, changes, now);
    this.statements = utilities.size();
  }

  /** Returns a reply, a recorder that learns PostgreSQL's reply, or null. */
  public static @Nullable ReplyPlan of(
      MessageBatch batch, SessionView session, ReplyCache replyCache, long now) {
    MessageBatch.Parse lone = batch.loneParse();
    boolean trusted = lone != null && session.mayAnswerLoneParse(lone.sql(), lone.types());
    if (!trusted
        && !(batch.begins()
            ? session.allows(RequestKind.BEGIN)
            : session.mayAnswerBesidesBegin())) {
      return null;
    }
    EarlyReplyPlanner planner = new EarlyReplyPlanner(batch, session, replyCache, now);
    if (!planner.playAll(batch)) {
      return null;
    }
    if (trusted) {
      return planner.answer(NO_DESCRIPTION);
    }
    MessageBatch.Parse subject = planner.subject;
    if (subject == null) {
      ReplyRecorder recorder = planner.settings.recorder();
      return recorder != null ? recorder : planner.answer(NO_DESCRIPTION);
    }
    String scope = session.parseScope();
    if (scope == null || !subject.sql().describedAlike()) {
      return null;
    }
    ReplyCache.Key key =
        new ReplyCache.Key(
            session.cacheKey(),
            planner.described + Arrays.toString(subject.types()) + scope,
            new String(subject.sql().text(), ISO_8859_1));
    byte[] description = replyCache.description(key, now, session.descriptionLifetime());
    return description != null
        ? planner.answer(description)
        : new DescriptionRecorder(
            replyCache,
            key,
            new SessionChange.Prepare(subject.name(), subject.sql(), subject.types()),
            planner.described,
            now);
  }

  /** For a batch that an edge has answered, if that is a BEGIN or only concerns statements. */
  public static @Nullable EarlyReply asTold(
      MessageBatch batch,
      SessionView session,
      ReplyCache replyCache,
      byte[] description,
      long now) {
    EarlyReplyPlanner planner = new EarlyReplyPlanner(batch, session, replyCache, now);
    return planner.playAll(batch) && (planner.rule.needsNoServer() || planner.begins)
        ? planner.answer(planner.described ? description : NO_DESCRIPTION)
        : null;
  }

  /** Its utility statements, of which a BEGIN has none. */
  private static List<UtilityStatement> utilitiesOf(Sql sql) {
    return requireNonNullElse(sql.utilities(), List.of());
  }

  private boolean playAll(MessageBatch batch) {
    if (status == ServerMessages.FAILED) {
      return false;
    }
    for (MessageBatch.Line line : batch.lines) {
      if (!play(line)) {
        return false;
      }
    }
    // What has run must be committed before a Flush could be answered.
    return runs.isEmpty() || (ready && subject == null);
  }

  private EarlyReply answer(byte[] description) {
    if (subject != null) {
      changes.add(new SessionChange.Vouch(subject.name(), description));
    }
    byte[] whole = new byte[reply.writerIndex() + description.length];
    reply.readBytes(whole, 0, descriptionAt);
    System.arraycopy(description, 0, whole, descriptionAt, description.length);
    reply.readBytes(whole, descriptionAt + description.length, reply.readableBytes());
    return new EarlyReply(
        subject != null ? RequestKind.PREPARE : rule,
        whole,
        settings.reported(),
        ready,
        status,
        changes,
        runs);
  }

  /** Returns false if no rule covers it. */
  private boolean play(MessageBatch.Line line) {
    // The batch was read while the statements that these drop still existed.
    if (hasRun && runs.stream().anyMatch(EarlyReplyPlanner::dropsStatements)) {
      return line instanceof MessageBatch.Sync;
    }
    if (line instanceof MessageBatch.Query query) {
      changes.add(new SessionChange.Close(""));
      return run(query.sql(), Format.QUERY);
    }
    if (line instanceof MessageBatch.Parse parse) {
      return parse(parse);
    }
    if (line instanceof MessageBatch.Describe describe) {
      return describe(describe.statement());
    }
    if (line instanceof MessageBatch.Close close) {
      changes.add(new SessionChange.Close(close.name()));
      Wire.empty(reply, '3');
      return subject == null && session.allows(RequestKind.CLOSE);
    }
    if (line instanceof MessageBatch.Run run) {
      Wire.empty(reply, '2');
      if (run.described()) {
        describeRow(utilitiesOf(run.sql()), run.binary());
      }
      return run(run.sql(), Format.PORTAL);
    }
    ready = line instanceof MessageBatch.Sync;
    return true;
  }

  private static boolean dropsStatements(Sql sql) {
    return sql.has(Step.Kind.DEALLOCATE) || sql.has(Step.Kind.DISCARD_ALL);
  }

  private enum Format {
    QUERY,
    PORTAL
  }

  private boolean parse(MessageBatch.Parse parse) {
    String name = parse.name();
    changes.add(new SessionChange.Prepare(name, parse.sql(), parse.types()));
    Wire.empty(reply, '1');
    boolean isFirst = subject == null;
    subject = isRun(parse.sql()) ? subject : parse;
    return isFirst
        && (name.isEmpty() || (session.isFree(name) && parsed.add(Identifiers.truncate(name))));
  }

  /** What runs in this batch is known to be good, or the batch is not answered. */
  private boolean isRun(Sql sql) {
    for (Sql run : runs) {
      if (run == sql) {
        return true;
      }
    }
    return false;
  }

  private boolean describe(MessageBatch.Parse statement) {
    Sql sql = statement.sql();
    if (!isRun(sql)) {
      boolean isOnly = !described && (subject == null || subject == statement);
      subject = statement;
      described = true;
      descriptionAt = reply.writerIndex();
      return isOnly;
    }
    Wire.message(reply, 't', new byte[2]);
    describeRow(utilitiesOf(sql), false);
    return true;
  }

  private void describeRow(List<UtilityStatement> one, boolean binary) {
    if (one.isEmpty() || !one.get(0).returnsRow()) {
      Wire.empty(reply, 'n');
      return;
    }
    ServerMessages.Column column =
        one.get(0).kind() == UtilityStatement.Kind.SET_CONFIG
            ? new ServerMessages.Column("set_config", ServerMessages.Column.TEXT)
            : new ServerMessages.Column("pg_advisory_unlock_all", ServerMessages.Column.VOID);
    ServerMessages.rowDescription(reply, List.of(column));
    reply.setShort(reply.writerIndex() - 2, binary ? 1 : 0);
  }

  private boolean run(Sql sql, Format format) {
    List<UtilityStatement> utilities = utilitiesOf(sql);
    hasRun = true;
    RequestKind applied = RequestKind.of(sql);
    rule = rule.needsNoServer() ? applied : rule;
    if (sql.begin() != null) {
      return begin(sql.begin());
    }
    if (utilities.isEmpty()) {
      Wire.empty(reply, 'I');
    }
    for (UtilityStatement utility : utilities) {
      if (!apply(utility)) {
        return false;
      }
      if (utility.returnsRow() && format == Format.QUERY) {
        describeRow(List.of(utility), false);
      }
      if (utility.returnsRow()) {
        // Text and void have the same bytes in both formats.
        byte[] row = settings.nextRow();
        Wire.message(
            reply, 'D', utility.kind() == UtilityStatement.Kind.UNLOCK_ALL ? VOID_ROW : row);
      }
      ServerMessages.commandComplete(reply, utility.tag());
    }
    return session.allows(applied);
  }

  private boolean begin(Begin begin) {
    boolean wasIdle = status == ServerMessages.IDLE;
    status = ServerMessages.IN_TRANSACTION;
    changes.add(new SessionChange.Begin());
    ServerMessages.commandComplete(reply, begin.tag());
    return begins && wasIdle;
  }

  private boolean apply(UtilityStatement utility) {
    boolean inBlock = status == ServerMessages.IN_TRANSACTION;
    String name = utility.names().isEmpty() ? "" : utility.names().get(0);
    if (utility.changesSettings()
        && (!session.allows(RequestKind.SET) || (utility.local() && !inBlock))) {
      return false;
    }
    return switch (utility.kind()) {
      case SET, SET_CONFIG -> settings.assign(utility.names());
      case SET_TRANSACTION -> statements == 1 && session.hasJustBegun();
      case RESET -> settings.reset(name);
      case RESET_ALL -> !inBlock && settings.resetAll();
      case DISCARD_ALL ->
          statements == 1 && !inBlock && session.holdsNothing() && settings.discardAll();
      case DISCARD_SEQUENCES -> !inBlock && changes.add(new SessionChange.ForgetSequences());
      case LET_GO, UNLOCK_ALL -> !inBlock && session.holdsNothing();
      case DEALLOCATE ->
          statements == 1
              && (name.isEmpty()
                  || (session.hasStatement(name)
                      && !changes.contains(new SessionChange.Close(name))))
              && changes.add(
                  name.isEmpty() ? new SessionChange.CloseAll() : new SessionChange.Close(name));
      case SAVEPOINT ->
          inBlock
              && session.allows(RequestKind.SAVEPOINT)
              && changes.add(new SessionChange.Savepoint(name));
      case RELEASE ->
          statements == 1
              && inBlock
              && session.hasSavepoint(name)
              && changes.add(new SessionChange.Release(name));
      case END -> {
        status = ServerMessages.IDLE;
        yield statements == 1 && inBlock;
      }
    };
  }
}
