package dev.pgquiver.core.protocol;

import io.netty.buffer.ByteBuf;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The first packet on a connection or stream, which has a length but no type byte. */
public sealed interface Opening {
  int PROTOCOL_3_0 = 3 << 16;
  int CANCEL = 80877102;
  int SSL = 80877103;
  int GSS = 80877104;
  int CONTROL = 0x51510001;
  int PROVEN_LOGIN = 0x51510002;
  int PEER = 0x51510003;
  int MAX_LENGTH = 10_000;

  record SslRequest() implements Opening {}

  record GssRequest() implements Opening {}

  record Cancel(CancelKey key) implements Opening {}

  /** Opens an edge's control stream. */
  record Control() implements Opening {}

  /** Another appliance of the fleet asks for TLS, and then for answers to its calls. */
  record Peer() implements Opening {}

  /** An edge's record of a SCRAM exchange that it held with a client. A StartupMessage follows. */
  record ProvenLogin(int ticketAgeMs, byte[] ticket, byte[] authMessage, byte[] proof, byte[] seal)
      implements Opening {
    public void write(ByteBuf out) {
      int start = Wire.beginUntyped(out);
      out.writeInt(PROVEN_LOGIN).writeInt(ticketAgeMs);
      for (byte[] field : List.of(ticket, authMessage, proof, seal)) {
        Wire.writeBlob(out, field);
      }
      Wire.end(out, start);
    }
  }

  record Startup(int minorVersion, Map<String, String> parameters) implements Opening {
    public String user() {
      return parameters.getOrDefault("user", "");
    }

    public String database() {
      String database = parameters.getOrDefault("database", "");
      return database.isEmpty() ? user() : database;
    }

    public boolean isReplication() {
      String value = parameters.getOrDefault("replication", "off").toLowerCase(Locale.ROOT);
      // PostgreSQL takes any start of a word that is not ambiguous.
      return !Set.of("f", "fa", "fal", "fals", "false", "n", "no", "of", "off", "0")
          .contains(value);
    }

    /** Such a connection belongs to no database, whichever it names. */
    public boolean isPhysicalReplication() {
      return isReplication() && !"database".equals(parameters.get("replication"));
    }

    /** The same with one parameter set or, with null, removed. */
    public Startup with(String name, @Nullable String value) {
      Map<String, String> changed = new LinkedHashMap<>(parameters);
      changed.compute(name, (key, before) -> value);
      return new Startup(minorVersion, changed);
    }

    /** Declines any version above 3.0 and all protocol options, and returns what remains. */
    public Startup negotiate(Supplier<ByteBuf> out) {
      List<String> options =
          parameters.keySet().stream().filter(name -> name.startsWith("_pq_.")).toList();
      if (minorVersion == 0 && options.isEmpty()) {
        return this;
      }
      ServerMessages.negotiateVersion(out.get(), options);
      Map<String, String> rest = new LinkedHashMap<>(parameters);
      options.forEach(rest::remove);
      return new Startup(0, rest);
    }

    public void write(ByteBuf out) {
      int start = Wire.beginUntyped(out);
      out.writeInt(PROTOCOL_3_0 + minorVersion);
      Wire.writeMap(out, parameters);
      Wire.end(out, start);
    }
  }

  /** Consumes one packet, or returns null if it has not all arrived. */
  static @Nullable Opening read(ByteBuf in) {
    if (in.readableBytes() < 4) {
      return null;
    }
    int length = in.getInt(in.readerIndex());
    if (length < 8 || length > MAX_LENGTH) {
      throw PgException.protocol(
          "invalid length of startup packet (the limit is "
              + MAX_LENGTH
              + " bytes); is this a PostgreSQL client?");
    }
    if (in.readableBytes() < length) {
      return null;
    }
    ByteBuf body = in.skipBytes(4).readSlice(length - 4);
    int code = body.readInt();
    return switch (code) {
      case SSL -> new SslRequest();
      case GSS -> new GssRequest();
      case CANCEL -> new Cancel(CancelKey.read(body));
      case CONTROL -> new Control();
      case PEER -> new Peer();
      case PROVEN_LOGIN ->
          new ProvenLogin(
              Wire.readInt(body),
              Wire.readBlob(body),
              Wire.readBlob(body),
              Wire.readBlob(body),
              Wire.readBlob(body));
      default -> readStartup(code, body);
    };
  }

  private static Startup readStartup(int version, ByteBuf body) {
    if (version >>> 16 != 3) {
      throw new PgException(
          PgError.NOT_SUPPORTED,
          "unsupported frontend protocol "
              + (version >>> 16)
              + "."
              + (version & 0xffff)
              + ": use a driver that speaks protocol 3");
    }
    Startup startup = new Startup(version & 0xffff, Wire.readMap(body));
    if (body.isReadable()) {
      throw PgException.protocol("invalid startup packet layout: expected terminator as last byte");
    }
    if (startup.user().isEmpty()) {
      throw new PgException(
          PgError.NOT_AUTHORIZED, "no PostgreSQL user name specified in startup packet");
    }
    return startup;
  }
}
