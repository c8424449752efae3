package dev.pgquiver.core.state;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.UtilityStatement;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A statement that a client has prepared, kept so that any server can be given it. */
public final class Statement {
  /** How many origins' numbers for its types are remembered, besides the first. */
  private static final int MAX_OTHER_SHAPES = 8;

  private static final int UNKNOWN_TYPE = 705;

  /** Its place among all Parses, from when a session takes it under a name. */
  private long parsedAt;

  private Sql sql;
  private int[] types;
  private final String scope;
  private final boolean oversized;
  private StatementCache.@Nullable Key key;
  private @Nullable Shape shape;
  private SharedTexts.@Nullable Text shared;

  /** Set from when it is answered without a server until a server has it. */
  private boolean vouched;

  /** Whether its shape was given without a server, and so belongs to the first that has it. */
  private boolean shapeIsVouched;

  private List<Shape> otherShapes = List.of();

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

  /** Swaps its text for the one that all sessions share. Returns that one's weight. */
  long share(SharedTexts texts) {
    parsedAt = parsedAt == 0 ? StatementCache.nextParse() : parsedAt;
    shared = texts.take(sql, key());
    sql = shared.sql();
    key = shared.key();
    types = key.types();
    return shared.charge().bytes();
  }

  /**
   * The server's statement of this key, unless it was parsed before this one was. Names and
   * literals such as 'now' may have meant something else then. A later parse is as good as the
   * client's own, since PostgreSQL itself parses a statement again whenever it likes.
   */
  public StatementCache.@Nullable Entry findIn(
      StatementCache statements, StatementCache.Key wanted) {
    StatementCache.Entry entry = statements.get(wanted);
    return entry != null && entry.parsedAt() > parsedAt ? entry : null;
  }

  long fairShare() {
    return shared == null ? 0 : shared.charge().fairShare();
  }

  /** Undoes one {@link #share}, and returns the same. */
  long unshare(SharedTexts texts) {
    texts.giveBack(requireNonNull(shared));
    return shared.charge().bytes();
  }

  /** The parameters' types, as far as the client gave them. */
  public int[] types() {
    return types;
  }

  public boolean isOversized() {
    return oversized;
  }

  /** What the client was told of it; null if no server has seen it yet. */
  public @Nullable Shape shape() {
    return shape;
  }

  public void setShape(@Nullable Shape described) {
    shape = described;
  }

  /** The client was given this description, or none, and no server was asked. */
  public void noteVouched(byte[] description) {
    vouched = true;
    shapeIsVouched = description.length > 0;
    if (shapeIsVouched) {
      shape = Shape.of(Shape.ELSEWHERE, description);
      otherShapes = List.of();
    }
  }

  /** Whether the server chose the type of any parameter. */
  public boolean hasInferredTypes() {
    return shape != null
        && (shape.portableParameters().length > types.length
            || Arrays.stream(types).anyMatch(type -> type == 0 || type == UNKNOWN_TYPE));
  }

  public boolean isVouched() {
    return vouched;
  }

  /** It is about to be used there. Returns whether no server has seen it so far. */
  public boolean takeVouched(long origin) {
    boolean was = vouched;
    if (shapeIsVouched && shape != null) {
      shape = shape.at(origin);
    }
    vouched = false;
    shapeIsVouched = false;
    return was;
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

  /** What the client was told, in the numbers of this origin if they are known. */
  public @Nullable Shape shapeAt(long origin) {
    for (int i = 0; i < otherShapes.size(); i++) {
      if (otherShapes.get(i).holdsAt(origin)) {
        return otherShapes.get(i);
      }
    }
    return shape;
  }

  /** This has been found to mean, where it comes from, what the client was told. */
  public void addShape(Shape other) {
    otherShapes =
        Stream.concat(Stream.of(other), otherShapes.stream()).limit(MAX_OTHER_SHAPES).toList();
  }

  /** The types that were inferred the first time stay, as they would on a direct connection. */
  public int[] typesForParse(long origin) {
    Shape told = shapeAt(origin);
    int[] resolved = told == null ? types : told.parametersAt(origin);
    if (resolved.length < types.length) {
      return types;
    }
    for (int i = 0; i < types.length; i++) {
      resolved[i] = resolved[i] == 0 ? types[i] : resolved[i];
    }
    return resolved;
  }

  /** Whether all that Describe would say is known: its parameters, and that it returns no rows. */
  public boolean isDescribedByItsTypes(long origin) {
    return (shape == null
            ? sql.isBegin()
                || (sql.utilities() != null
                    && sql.utilities().stream().noneMatch(UtilityStatement::returnsRow))
            : shape.returnsNoRows())
        && Arrays.stream(typesForParse(origin)).noneMatch(type -> type == 0);
  }
}
