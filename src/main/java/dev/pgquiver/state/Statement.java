package dev.pgquiver.state;

import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Sql;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A statement that a client has prepared, kept so that any server can be given it. */
public final class Statement {
  /** The OIDs from here on are assigned by each cluster for itself. */
  private static final int FIRST_USER_OID = 16_384;

  private static final long NO_COLUMNS = 1;

  private final Sql sql;
  private final int[] types;
  private final String scope;
  private final boolean oversized;
  private StatementCache.@Nullable Key key;
  private StatementCache.@Nullable Shape shape;

  public Statement(Sql sql, int[] types, String scope) {
    this(sql, types, scope, false);
  }

  private Statement(Sql sql, int[] types, String scope, boolean oversized) {
    this.sql = sql;
    this.types = types;
    this.scope = scope;
    this.oversized = oversized;
  }

  /** One whose text was too long to keep, so that it exists on one server only. */
  public static Statement oversized(Sql start) {
    return new Statement(start, new int[0], "", true);
  }

  public Sql sql() {
    return sql;
  }

  /** The parameters' types, as far as the client gave them. */
  public int[] types() {
    return types;
  }

  public boolean isOversized() {
    return oversized;
  }

  /** What the client was told of it; null if no server has seen it yet. */
  public StatementCache.@Nullable Shape shape() {
    return shape;
  }

  public void setShape(StatementCache.@Nullable Shape described) {
    shape = described;
  }

  public String scope() {
    return scope;
  }

  public StatementCache.Key key() {
    if (key == null) {
      key = new StatementCache.Key(sql.text(), types, scope);
    }
    return key;
  }

  /** The types that were inferred the first time stay, as they would on a direct connection. */
  public int[] typesForParse() {
    if (shape == null || shape.parameters.length < types.length) {
      return types;
    }
    int[] resolved = shape.parameters.clone();
    for (int i = 0; i < types.length; i++) {
      resolved[i] = resolved[i] == 0 ? types[i] : resolved[i];
    }
    return resolved;
  }

  /** Whether all that Describe would say is known: its parameters, and that it returns no rows. */
  public boolean isDescribedByItsTypes() {
    return (shape == null ? sql.begin() != null : shape.columns == NO_COLUMNS)
        && Arrays.stream(typesForParse()).noneMatch(type -> type == 0);
  }

  public static int[] readTypes(ByteBuf body) {
    int[] types = new int[Wire.readShort(body)];
    Arrays.setAll(types, i -> Wire.readInt(body));
    return types;
  }

  /** Fills in a shape from a ParameterDescription, RowDescription or NoData. */
  public static void describe(StatementCache.Shape shape, char type, ByteBuf body) {
    if (type == 't') {
      shape.parameters = Arrays.stream(readTypes(body)).map(Statement::portable).toArray();
      return;
    }
    long hash = type == 'T' ? NO_COLUMNS + 1 : NO_COLUMNS;
    for (int left = type == 'T' ? Wire.readShort(body) : 0; left > 0; left--) {
      String name = Wire.readName(body);
      ByteBuffer column = ByteBuffer.wrap(Wire.readBytes(body, 18));
      hash =
          ((hash * 1_000_003 + name.hashCode()) * 1_000_003 + portable(column.getInt(6)))
                  * 1_000_003
              + column.getInt(12);
    }
    shape.columns = hash;
  }

  private static int portable(int oid) {
    return Integer.compareUnsigned(oid, FIRST_USER_OID) < 0 ? oid : 0;
  }
}
