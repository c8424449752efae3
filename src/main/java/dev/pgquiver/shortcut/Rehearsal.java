package dev.pgquiver.shortcut;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Chore;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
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
public final class Rehearsal {
  private static final byte[] VOID_ROW = {0, 1, 0, 0, 0, 0};
  private static final byte[] NO_DESCRIPTION = {};

  private final SessionView session;
  private final List<Sql> runs;
  private final SettingChanges settings;
  private final ByteBuf reply = Unpooled.buffer(64);
  private final List<Change> changes = new ArrayList<>(2);
  private final Set<String> parsed = new HashSet<>(0);
  private final int statements;
  private char status;
  private boolean ready = true;
  private Rule rule = Rule.CLOSE;

  /** The one statement that is prepared or described and does not run. */
  private Script.@Nullable Parse subject;

  private boolean described;
  private boolean hasRun;

  /** Where in the reply its description belongs. */
  private int descriptionAt;

  private Rehearsal(Script script, SessionView session, Facts facts, long now) {
    this.session = session;
    this.runs = script.runs();
    this.status = session.status();
    this.settings = new SettingChanges(session, runs, facts, changes, now);
    this.statements = runs.stream().mapToInt(sql -> requireNonNull(sql.chores()).size()).sum();
  }

  /** Null if the batch needs a server, now and the next time. */
  public static @Nullable Verdict of(Script script, SessionView session, Facts facts, long now) {
    Rehearsal rehearsal = new Rehearsal(script, session, facts, now);
    if (!rehearsal.playAll(script)) {
      return null;
    }
    Script.Parse subject = rehearsal.subject;
    if (subject == null) {
      Lesson lesson = rehearsal.settings.lesson();
      return lesson != null ? lesson : rehearsal.answer(NO_DESCRIPTION);
    }
    String scope = session.scope();
    if (scope == null || !subject.sql().describedAlike()) {
      return null;
    }
    Facts.Key key =
        new Facts.Key(
            session.owner(),
            rehearsal.described + Arrays.toString(subject.types()) + scope,
            new String(subject.sql().text(), ISO_8859_1));
    byte[] description = facts.description(key, now, session.descriptionLifetime());
    return description != null
        ? rehearsal.answer(description)
        : new StatementLesson(
            facts,
            key,
            new Change.Prepare(subject.name(), subject.sql(), subject.types()),
            rehearsal.described,
            now);
  }

  /** For a batch that only concerns statements, and that an edge has answered with this. */
  public static @Nullable Answer asTold(
      Script script, SessionView session, Facts facts, byte[] description, long now) {
    Rehearsal rehearsal = new Rehearsal(script, session, facts, now);
    return rehearsal.playAll(script) && rehearsal.rule.needsNoServer()
        ? rehearsal.answer(rehearsal.described ? description : NO_DESCRIPTION)
        : null;
  }

  private boolean playAll(Script script) {
    // What has run must be committed before a Flush could be answered.
    return status != Backend.FAILED
        && script.lines.stream().allMatch(this::play)
        && (runs.isEmpty() || (ready && subject == null));
  }

  private Answer answer(byte[] description) {
    if (subject != null) {
      changes.add(new Change.Vouch(subject.name(), description));
    }
    ByteBuf whole =
        Unpooled.buffer(reply.writerIndex() + description.length)
            .writeBytes(reply, descriptionAt)
            .writeBytes(description)
            .writeBytes(reply);
    return new Answer(
        subject != null ? Rule.PREPARE : rule,
        ByteBufUtil.getBytes(whole),
        settings.reported(),
        ready,
        status,
        changes,
        runs);
  }

  /** Returns false if no rule covers it. */
  private boolean play(Script.Line line) {
    // The script was read with the statements that these have dropped.
    if (runs.stream().anyMatch(Rehearsal::dropsStatements) && hasRun) {
      return line instanceof Script.Sync;
    }
    if (line instanceof Script.Query query) {
      changes.add(new Change.Close(""));
      return run(query.sql(), Format.QUERY);
    }
    if (line instanceof Script.Parse parse) {
      return parse(parse);
    }
    if (line instanceof Script.Describe describe) {
      return describe(describe.statement());
    }
    if (line instanceof Script.Close close) {
      changes.add(new Change.Close(close.name()));
      Wire.empty(reply, '3');
      return subject == null && session.allows(Rule.CLOSE);
    }
    if (line instanceof Script.Run run) {
      Wire.empty(reply, '2');
      if (run.described()) {
        describeRow(requireNonNull(run.sql().chores()), run.binary());
      }
      return run(run.sql(), Format.PORTAL);
    }
    ready = line instanceof Script.Sync;
    return true;
  }

  private static boolean dropsStatements(Sql sql) {
    return sql.has(Step.Kind.DEALLOCATE) || sql.has(Step.Kind.DISCARD_ALL);
  }

  private enum Format {
    QUERY,
    PORTAL
  }

  private boolean parse(Script.Parse parse) {
    String name = parse.name();
    changes.add(new Change.Prepare(name, parse.sql(), parse.types()));
    Wire.empty(reply, '1');
    boolean isFirst = subject == null;
    subject = isRun(parse.sql()) ? subject : parse;
    return isFirst
        && (name.isEmpty() || (session.isFree(name) && parsed.add(Sql.identifier(name))));
  }

  /** What runs in this batch is known to be good, or the batch is not answered. */
  private boolean isRun(Sql sql) {
    return runs.stream().anyMatch(run -> run == sql);
  }

  private boolean describe(Script.Parse statement) {
    Sql sql = statement.sql();
    if (!isRun(sql)) {
      boolean isOnly = !described && (subject == null || subject == statement);
      subject = statement;
      described = true;
      descriptionAt = reply.writerIndex();
      return isOnly;
    }
    Wire.message(reply, 't', new byte[2]);
    describeRow(requireNonNull(sql.chores()), false);
    return true;
  }

  private void describeRow(List<Chore> one, boolean binary) {
    if (one.isEmpty() || !one.get(0).returnsRow()) {
      Wire.empty(reply, 'n');
      return;
    }
    Backend.Column column =
        one.get(0).kind() == Chore.Kind.SET_CONFIG
            ? new Backend.Column("set_config", Backend.Column.TEXT)
            : new Backend.Column("pg_advisory_unlock_all", Backend.Column.VOID);
    Backend.rowDescription(reply, List.of(column));
    reply.setShort(reply.writerIndex() - 2, binary ? 1 : 0);
  }

  private boolean run(Sql sql, Format format) {
    List<Chore> chores = requireNonNull(sql.chores());
    hasRun = true;
    Rule applied = Rule.of(sql);
    rule = rule.needsNoServer() ? applied : rule;
    if (chores.isEmpty()) {
      Wire.empty(reply, 'I');
    }
    for (Chore chore : chores) {
      if (!apply(chore)) {
        return false;
      }
      if (chore.returnsRow() && format == Format.QUERY) {
        describeRow(List.of(chore), false);
      }
      if (chore.returnsRow()) {
        // Text and void have the same bytes in both formats.
        byte[] row = settings.nextRow();
        Wire.message(reply, 'D', chore.kind() == Chore.Kind.UNLOCK_ALL ? VOID_ROW : row);
      }
      Backend.commandComplete(reply, chore.tag());
    }
    return session.allows(applied);
  }

  private boolean apply(Chore chore) {
    boolean inBlock = status == Backend.IN_TRANSACTION;
    String name = chore.names().isEmpty() ? "" : chore.names().get(0);
    if (chore.changesSettings() && (!session.allows(Rule.SET) || (chore.local() && !inBlock))) {
      return false;
    }
    return switch (chore.kind()) {
      case SET, SET_CONFIG -> settings.assign(chore.names());
      case SET_TRANSACTION -> statements == 1 && session.hasJustBegun();
      case RESET -> settings.reset(name);
      case RESET_ALL -> !inBlock && settings.resetAll();
      case DISCARD_ALL ->
          statements == 1
              && !inBlock
              && session.holdsNothing()
              && changes.add(new Change.CloseAll())
              && settings.discardAll();
      case DISCARD_SEQUENCES -> !inBlock && changes.add(new Change.ForgetSequences());
      case LET_GO, UNLOCK_ALL -> !inBlock && session.holdsNothing();
      case DEALLOCATE ->
          statements == 1
              && (name.isEmpty()
                  || (session.hasStatement(name) && !changes.contains(new Change.Close(name))))
              && changes.add(name.isEmpty() ? new Change.CloseAll() : new Change.Close(name));
      case SAVEPOINT ->
          inBlock && session.allows(Rule.SAVEPOINT) && changes.add(new Change.Savepoint(name));
      case RELEASE ->
          statements == 1
              && inBlock
              && session.hasSavepoint(name)
              && changes.add(new Change.Release(name));
      case END -> {
        status = Backend.IDLE;
        yield statements == 1 && inBlock;
      }
    };
  }
}
