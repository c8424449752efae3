package dev.pgquiver.shortcut;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Chore;
import dev.pgquiver.sql.Sql;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The rules by which a batch is answered without a server. It plays the batch through, and changes
 * nothing.
 */
public final class Rehearsal {
  private static final byte[] VOID_ROW = {0, 1, 0, 0, 0, 0};

  private final SessionView session;
  private final List<Sql> runs;
  private final SettingChanges settings;
  private final ByteBuf reply = Unpooled.buffer(64);
  private final List<Change> changes = new ArrayList<>(2);
  private final Set<String> parsed = new HashSet<>(0);
  private final int statements;

  private Rehearsal(Script script, SessionView session, Facts facts, long now) {
    this.session = session;
    this.runs = script.runs();
    this.settings = new SettingChanges(session, runs, facts, changes, now);
    this.statements = runs.stream().mapToInt(sql -> requireNonNull(sql.chores()).size()).sum();
  }

  /** Null if the batch needs a server, now and the next time. */
  public static @Nullable Verdict of(Script script, SessionView session, Facts facts, long now) {
    Rehearsal rehearsal = new Rehearsal(script, session, facts, now);
    if (session.status() != Backend.IDLE || !script.lines.stream().allMatch(rehearsal::play)) {
      return null;
    }
    Lesson lesson = rehearsal.settings.lesson();
    return lesson != null
        ? lesson
        : new Answer(
            ByteBufUtil.getBytes(rehearsal.reply),
            rehearsal.settings.reported(),
            rehearsal.changes,
            rehearsal.runs);
  }

  /** Returns false if no rule covers it. */
  private boolean play(Script.Line line) {
    // The script was read with the statements that DISCARD ALL has dropped.
    if (changes.contains(new Change.DiscardAll())) {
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
      return describe(describe.sql());
    }
    if (line instanceof Script.Run run) {
      Wire.empty(reply, '2');
      if (run.described()) {
        describeRow(requireNonNull(run.sql().chores()), run.binary());
      }
      return run(run.sql(), Format.PORTAL);
    }
    return true;
  }

  private enum Format {
    QUERY,
    PORTAL
  }

  private boolean parse(Script.Parse parse) {
    String name = parse.name();
    changes.add(new Change.Prepare(name, parse.sql(), parse.types()));
    Wire.empty(reply, '1');
    return isRun(parse.sql())
        && (name.isEmpty() || (session.isFree(name) && parsed.add(Sql.identifier(name))));
  }

  /** What runs in this batch is known to be good, or the batch is not answered. */
  private boolean isRun(Sql sql) {
    return runs.stream().anyMatch(run -> run == sql);
  }

  private boolean describe(Sql sql) {
    if (!isRun(sql)) {
      return false;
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
    return !chores.isEmpty();
  }

  private boolean apply(Chore chore) {
    return switch (chore.kind()) {
      case SET, SET_CONFIG -> !chore.local() && settings.assign(chore.names());
      case RESET -> !chore.local() && settings.reset(chore.names().get(0));
      case RESET_ALL -> settings.resetAll();
      case DISCARD_ALL -> statements == 1 && session.holdsNothing() && settings.discardAll();
      case DISCARD_SEQUENCES -> changes.add(new Change.ForgetSequences());
      case LET_GO, UNLOCK_ALL -> session.holdsNothing();
    };
  }
}
