package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.sql.Sql;
import java.util.Locale;

/** The kinds of round trip. The edge's protocol carries their positions, so add at the end. */
public enum RequestKind {
  /** Always crosses. */
  QUERY,
  PREPARE,
  CLOSE,
  PING,
  SET,
  RESET,
  SAVEPOINT,
  BEGIN,
  END;

  public static RequestKind of(Sql sql) {
    if (sql.utilities() == null) {
      return sql.isBegin() ? BEGIN : QUERY;
    }
    if (sql.utilities().isEmpty()) {
      return PING;
    }
    return switch (sql.utilities().get(0).kind()) {
      case SET, SET_CONFIG, SET_TRANSACTION, RESET -> SET;
      case RESET_ALL, DISCARD_ALL, DISCARD_SEQUENCES, LET_GO, UNLOCK_ALL -> RESET;
      case DEALLOCATE -> CLOSE;
      case SAVEPOINT, RELEASE -> SAVEPOINT;
      case END -> END;
    };
  }

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** Whether it changes nothing but the session's list of statements. */
  public boolean needsNoServer() {
    return this == PREPARE || this == CLOSE || this == PING;
  }
}
