package dev.pgquiver.core.protocol;

import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** The fields of an ErrorResponse that pgquiver reads or writes. */
public record PgError(String severity, String code, String message) {
  public static final String CANNOT_CONNECT = "08001";
  public static final String CONNECTION_FAILURE = "08006";
  public static final String PROTOCOL_VIOLATION = "08P01";
  public static final String NOT_SUPPORTED = "0A000";
  public static final String INVALID_VALUE = "22023";
  public static final String NOT_AUTHORIZED = "28000";
  public static final String WRONG_PASSWORD = "28P01";
  public static final String UNKNOWN_DATABASE = "3D000";
  public static final String OUT_OF_MEMORY = "53200";
  public static final String TOO_MANY_CONNECTIONS = "53300";
  public static final String LIMIT_EXCEEDED = "54000";
  public static final String CANCELED = "57014";
  public static final String ADMIN_SHUTDOWN = "57P01";
  public static final String CANNOT_CONNECT_NOW = "57P03";

  public static final PgError CANCELED_BY_USER =
      error(CANCELED, "canceling statement due to user request");

  public static PgError error(String code, String message) {
    return new PgError("ERROR", code, message);
  }

  public static PgError fatal(String code, String message) {
    return new PgError("FATAL", code, message);
  }

  public static PgError read(ByteBuf body) {
    String severity = "ERROR";
    String code = "XX000";
    String message = "";
    for (int field = Wire.readByte(body); field != 0; field = Wire.readByte(body)) {
      String value = Wire.readText(body);
      switch (field) {
        case 'S', 'V' -> severity = value;
        case 'C' -> code = value;
        case 'M' -> message = value;
        default -> {}
      }
    }
    return new PgError(severity, code, message);
  }

  public PgError asFatal() {
    return fatal(code, message);
  }

  public PgError asError() {
    return error(code, message);
  }

  public boolean isFatal() {
    return severity.equals("FATAL") || severity.equals("PANIC");
  }

  public void write(ByteBuf out) {
    write(out, null);
  }

  /** Drivers recognise a few errors by the routine that raised them. */
  public void write(ByteBuf out, @Nullable String routine) {
    int start = Wire.begin(out, severity.equals("WARNING") ? 'N' : 'E');
    Wire.writeText(out, "S" + severity);
    Wire.writeText(out, "V" + severity);
    Wire.writeText(out, "C" + code);
    Wire.writeText(out, "M" + message.replace('\0', '?'));
    if (routine != null) {
      Wire.writeText(out, "R" + routine);
    }
    out.writeByte(0);
    Wire.end(out, start);
  }
}
