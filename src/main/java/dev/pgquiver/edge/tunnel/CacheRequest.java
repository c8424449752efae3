package dev.pgquiver.edge.tunnel;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.ReadText;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A batch that the cache may be able to answer, while it is still unread.
 *
 * @param key all that its reply depends on
 * @param statement a hash of its pool and its text's outline
 * @param valuesAt where in the batch the Bind begins, or its length for a Query
 */
record CacheRequest(ByteBuffer key, long statement, Sql sql, char type, int length, int valuesAt) {
  /** Null if the batch at hand is none. A Parse under a name has to reach the appliance. */
  static @Nullable CacheRequest read(
      Inbox in, SqlCache cache, SessionMirror session, byte[] terms, KnownStatements statements) {
    ByteBuf bytes = in.bytes();
    char type = in.type();
    if ((type != 'Q' && type != 'P' && type != 'B')
        || !in.has(2)
        || in.length() < 2
        || (type != 'Q' && bytes.getByte(in.bodyStart()) != 0)) {
      return null;
    }
    MessageBatch batch =
        MessageBatch.readQuery(
            bytes, cache, session.dialect(), name -> textOf(statements.named(name)));
    if (batch == null) {
      return null;
    }
    int start = bytes.readerIndex();
    int first = Wire.HEADER + in.length();
    byte[] identity = {};
    int skipped = 0;
    if (type == 'B') {
      String name = Wire.readName(in.body().skipBytes(1));
      KnownStatements.Known known = requireNonNull(statements.named(name));
      if (!known.described() && bytes.getByte(start + first) != 'D') {
        return null;
      }
      identity = known.identity();
      skipped = Wire.HEADER + name.length() + 2;
    }
    ByteBuffer key =
        ByteBuffer.allocate(batch.length() - skipped + 1 + identity.length + terms.length);
    key.put(terms).put((byte) type).put(identity);
    bytes.getBytes(start + skipped, key);
    Sql sql = batch.statement();
    return new CacheRequest(
        key.rewind(),
        sql.outline() ^ session.database().hashCode(),
        sql,
        type,
        batch.length(),
        type == 'B' ? skipped : first);
  }

  private static @Nullable Sql textOf(KnownStatements.@Nullable Known known) {
    return known == null ? null : known.sql();
  }

  /** Whether one of its values may stand for the present. The appliance judges the text. */
  boolean hasVaryingValue(ByteBuf bytes) {
    if (type == 'Q') {
      return false;
    }
    ByteBuf bind = bytes.slice(bytes.readerIndex() + valuesAt, length - valuesAt);
    try {
      if (type == 'P') {
        bind.skipBytes(bind.getByte(0) == 'D' ? 1 + bind.getInt(1) : 0).skipBytes(Wire.HEADER + 2);
      }
      Wire.readBytes(bind, 2 * Wire.readShort(bind));
      for (int left = Wire.readShort(bind); left > 0; left--) {
        if (ReadText.isVaryingValue(
            new String(Wire.readBytes(bind, Math.max(0, Wire.readInt(bind))), ISO_8859_1))) {
          return true;
        }
      }
      return false;
    } catch (PgException malformed) {
      return true;
    }
  }
}
