package dev.pgquiver.support;

import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.join;
import static dev.pgquiver.support.Messages.message;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.Arrays;
import java.util.function.Consumer;

/** A client's messages as bytes. */
public final class Messages {
  public static final byte[] SYNC = of(ClientMessages::sync);
  public static final byte[] FLUSH = of(ClientMessages::flush);

  private Messages() {}

  public static byte[] of(Consumer<ByteBuf> writer) {
    ByteBuf out = Unpooled.buffer();
    writer.accept(out);
    return ByteBufUtil.getBytes(out);
  }

  public static byte[] join(byte[]... parts) {
    return of(out -> Arrays.stream(parts).forEach(out::writeBytes));
  }

  public static byte[] message(char type, String body) {
    return of(out -> Wire.message(out, type, body.getBytes(UTF_8)));
  }

  public static byte[] query(String sql) {
    return of(out -> ClientMessages.query(out, sql));
  }

  public static byte[] parse(String name, String sql) {
    return of(out -> ClientMessages.parse(out, name, sql.getBytes(UTF_8)));
  }

  public static byte[] bind(String portal, String name, String... values) {
    return of(out -> ClientMessages.bind(out, portal, name, values));
  }

  public static byte[] execute(String portal, int rows) {
    return message('E', portal + "\0\0\0\0" + (char) rows);
  }

  public static byte[] bindAndRun(String name, String... values) {
    return join(bind("", name, values), execute("", 0));
  }

  public static byte[] describe(String name) {
    return of(out -> ClientMessages.describe(out, 'S', name));
  }

  public static byte[] closing(String name) {
    return of(out -> ClientMessages.close(out, 'S', name));
  }
}
