package dev.pgquiver.edge.tunnel;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.earlyreply.SessionChange;
import dev.pgquiver.core.earlyreply.SessionEditor;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Identifiers;
import dev.pgquiver.core.sql.Sql;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The prepared statements of a session whose results the cache can hold. */
final class KnownStatements implements SessionEditor {
  private static final int MAX_STATEMENTS = 1_000;

  /**
   * @param identity equal only for statements that take the same values and give the same columns
   * @param described whether the identity has those columns, by which the client will read the rows
   */
  record Known(Sql sql, byte[] identity, boolean described) {}

  private final SessionMirror session;
  private final Map<String, Known> byName = new HashMap<>(0);
  private SessionChange.@Nullable Prepare latest;
  private int weight;

  KnownStatements(SessionMirror session) {
    this.session = session;
  }

  @Nullable Known named(String name) {
    return byName.get(Identifiers.truncate(name));
  }

  /** The appliance has run it, and told what it is. */
  void learn(String name, Known statement) {
    Known before = named(name);
    if (before == null || !before.described) {
      put(name, statement);
    }
  }

  private void put(String name, Known statement) {
    close(name);
    if (byName.size() < MAX_STATEMENTS) {
      byName.put(Identifiers.truncate(name), statement);
      weight += statement.sql.weight();
    }
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return weight;
  }

  @Override
  public void prepare(SessionChange.Prepare statement) {
    close(statement.name());
    latest = statement;
  }

  @Override
  public void noteVouched(String name, byte[] description) {
    String scope = session.parseScope();
    close(name);
    if (latest != null && latest.name().equals(name) && latest.sql().reads() && scope != null) {
      ByteBuf all = Unpooled.buffer();
      List.of(
              latest.sql().text(),
              (Arrays.toString(latest.types()) + scope).getBytes(UTF_8),
              description)
          .forEach(part -> Wire.writeBlob(all, part));
      put(
          name,
          new Known(
              latest.sql(), Crypto.sha256(ByteBufUtil.getBytes(all)), description.length > 0));
    }
    latest = null;
  }

  @Override
  public void close(String name) {
    Known gone = byName.isEmpty() ? null : byName.remove(Identifiers.truncate(name));
    weight -= gone == null ? 0 : gone.sql.weight();
  }

  @Override
  public void closeNamedStatements() {
    byName.clear();
    weight = 0;
  }

  @Override
  public void assign(String setting, @Nullable String value) {}

  @Override
  public void reset(String setting) {}

  @Override
  public void resetAll(Predicate<String> concerned) {}
}
