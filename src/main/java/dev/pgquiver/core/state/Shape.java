package dev.pgquiver.core.state;

import com.github.benmanes.caffeine.cache.Interner;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * What Describe said of a statement. A change of schema shows as a change of shape.
 *
 * <p>Each cluster numbers its own types, so two shapes from different origins can be compared only
 * with those left out.
 */
public final class Shape {
  /** The OIDs from here on are assigned by each cluster for itself. */
  private static final int FIRST_USER_OID = 16_384;

  private static final long NO_COLUMNS = 1;
  private static final long PRIME = 1_000_003;
  static final long ELSEWHERE = -1;

  /** A batch of inserts has thousands of parameters, and every session has the same batch. */
  private static final Interner<IntBuffer> LONG_LISTS = Interner.newWeakInterner();

  private static final int LONG_LIST = 16;

  private final long origin;
  private int[] parameters = {};

  /** Keeps a long list of them in {@link #LONG_LISTS}. */
  private @Nullable IntBuffer interned;

  private long columns;
  private long portableColumns;
  private boolean hasUserTypes;

  /** It is empty until {@link #describe} has filled it in. */
  public Shape(long origin) {
    this.origin = origin;
  }

  /** Reads a ParameterDescription and the message after it. */
  static Shape of(long origin, byte[] messages) {
    Shape shape = new Shape(origin);
    for (ByteBuf in = Unpooled.wrappedBuffer(messages); in.isReadable(); ) {
      shape.describe(
          (char) in.readByte(), Unpooled.wrappedBuffer(Wire.readBytes(in, Wire.readInt(in) - 4)));
    }
    return shape;
  }

  /** One that another appliance has seen. */
  public static Shape portable(int[] parameters, long columns) {
    Shape shape = new Shape(ELSEWHERE);
    shape.setParameters(parameters);
    shape.portableColumns = columns;
    shape.hasUserTypes = true;
    return shape;
  }

  /** The same, as said by a server of this origin. */
  Shape at(long place) {
    Shape shape = new Shape(place);
    shape.setParameters(parameters);
    shape.columns = columns;
    shape.portableColumns = portableColumns;
    shape.hasUserTypes = hasUserTypes;
    return shape;
  }

  private void setParameters(int[] types) {
    interned = types.length < LONG_LIST ? null : LONG_LISTS.intern(IntBuffer.wrap(types));
    parameters = interned == null ? types : interned.array();
  }

  /** Takes a ParameterDescription, RowDescription or NoData. */
  public void describe(char type, ByteBuf body) {
    if (type == 't') {
      setParameters(Wire.readTypes(body));
      hasUserTypes = !Arrays.equals(parameters, portableParameters());
      return;
    }
    columns = type == 'T' ? NO_COLUMNS + 1 : NO_COLUMNS;
    portableColumns = columns;
    for (int left = type == 'T' ? Wire.readShort(body) : 0; left > 0; left--) {
      int name = Wire.readName(body).hashCode();
      ByteBuffer column = ByteBuffer.wrap(Wire.readBytes(body, 18));
      int oid = column.getInt(6);
      columns = ((columns * PRIME + name) * PRIME + oid) * PRIME + column.getInt(12);
      portableColumns =
          ((portableColumns * PRIME + name) * PRIME + portable(oid)) * PRIME + column.getInt(12);
    }
    hasUserTypes |= columns != portableColumns;
  }

  private static int portable(int oid) {
    return Integer.compareUnsigned(oid, FIRST_USER_OID) < 0 ? oid : 0;
  }

  /** Whether its OIDs mean the same there. */
  public boolean holdsAt(long place) {
    return origin == place || !hasUserTypes;
  }

  /** Whether a statement of this shape is sure to serve a client that was told the other. */
  public boolean fits(Shape told) {
    return this == told
        || (told.holdsAt(origin)
            && columns == told.columns
            && Arrays.equals(parameters, told.parameters));
  }

  /** Whether its rows can be read by the other's description, as far as can be known. */
  public boolean hasColumnsOf(Shape told) {
    return told.holdsAt(origin) ? columns == told.columns : portableColumns == told.portableColumns;
  }

  /** Equal for equal descriptions. */
  public String fingerprint() {
    return Arrays.toString(parameters) + columns + " " + portableColumns;
  }

  boolean returnsNoRows() {
    return portableColumns == NO_COLUMNS;
  }

  /** With 0 for each type that is a cluster's own. */
  public int[] portableParameters() {
    return Arrays.stream(parameters).map(Shape::portable).toArray();
  }

  int[] parametersAt(long place) {
    return origin == place ? parameters.clone() : portableParameters();
  }

  public long portableColumns() {
    return portableColumns;
  }
}
