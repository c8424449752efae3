package dev.pgquiver.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Login;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;

/**
 * A blocking client that sends exactly the bytes it is given, and returns replies that can be
 * compared.
 */
public final class RawClient implements AutoCloseable {
  /** A credential remembers its derived keys. */
  private static final Map<List<String>, Credential> CREDENTIALS = new ConcurrentHashMap<>();

  public final Map<String, String> status = new TreeMap<>();
  public final List<String> notifications = new ArrayList<>();
  public final List<Integer> senders = new ArrayList<>();
  public char transactionStatus;
  public PgError lastError;
  public CancelKey key;
  private final DataInputStream in;
  private final OutputStream out;
  private Socket socket;

  public RawClient(InputStream in, OutputStream out) {
    this.in = new DataInputStream(new BufferedInputStream(in));
    this.out = out;
  }

  public static RawClient open(int port) {
    return Attempt.get(() -> over(new Socket("127.0.0.1", port)));
  }

  public static RawClient over(Socket socket) throws IOException {
    socket.setSoTimeout(60_000);
    socket.setTcpNoDelay(true);
    RawClient client = new RawClient(socket.getInputStream(), socket.getOutputStream());
    client.socket = socket;
    return client;
  }

  /** {@code parameters} are names and values in turn. A refusal is a {@link PgException}. */
  public RawClient logIn(String user, String password, String database, String... parameters) {
    Map<String, String> all = new LinkedHashMap<>(Map.of("user", user, "database", database));
    for (int i = 0; i < parameters.length; i += 2) {
      all.put(parameters[i], parameters[i + 1]);
    }
    send(Messages.of(new Opening.Startup(0, all)::write));
    Login login =
        new Login(
            CREDENTIALS.computeIfAbsent(
                List.of(user, password), both -> new Credential(user, password, new byte[0])),
            Runnable::run);
    for (Reply reply = read(); reply.type != 'Z'; reply = read()) {
      if (reply.type == 'E') {
        close();
        throw new PgException(PgError.read(reply.body));
      }
      if (reply.type == 'K') {
        key = CancelKey.read(reply.body);
      }
      byte[] answer = reply.type == 'R' ? login.answer(reply.body).join() : new byte[0];
      if (answer.length > 0) {
        send(Messages.of(message -> Wire.message(message, 'p', answer)));
      }
    }
    transactionStatus = 'I';
    return this;
  }

  public record Reply(char type, ByteBuf body) {}

  public Reply read() {
    return Attempt.get(
        () -> {
          while (true) {
            char type = (char) in.readUnsignedByte();
            ByteBuf body = Unpooled.wrappedBuffer(in.readNBytes(in.readInt() - 4));
            if (type == 'S') {
              status.put(Wire.readText(body), Wire.readText(body));
            } else if (type == 'A') {
              senders.add(body.readInt());
              notifications.add(Wire.readText(body) + ":" + Wire.readText(body));
            } else {
              return new Reply(type, body);
            }
          }
        });
  }

  /** Reads so many notifications and nothing else, and returns the last one's payload. */
  public String skipNotifications(int count) {
    return Attempt.get(
        () -> {
          ByteBuf body = Unpooled.EMPTY_BUFFER;
          for (int read = 0; read < count; read++) {
            char type = (char) in.readUnsignedByte();
            body = Unpooled.wrappedBuffer(in.readNBytes(in.readInt() - 4));
            if (type != 'A') {
              throw new IllegalStateException("got " + summary(new Reply(type, body)));
            }
          }
          Wire.readText(body.skipBytes(4));
          return Wire.readText(body);
        });
  }

  public RawClient send(byte[]... messages) {
    Attempt.run(
        () -> {
          out.write(Messages.join(messages));
          out.flush();
        });
    return this;
  }

  /** The replies up to the first of this type, less what may differ between two correct servers. */
  public List<String> until(char type) {
    List<String> replies = new ArrayList<>();
    Reply reply;
    do {
      reply = read();
      replies.add(summary(reply));
    } while (reply.type != type);
    return replies;
  }

  private String summary(Reply reply) {
    ByteBuf body = reply.body;
    if (reply.type == 'Z') {
      transactionStatus = (char) body.getByte(0);
    }
    if (reply.type == 'E') {
      lastError = PgError.read(body.duplicate());
    }
    return reply.type
        + switch (reply.type) {
          case 'E', 'N' -> " " + PgError.read(body).code();
          case 'D' ->
              " "
                  + (body.readableBytes() > 2000
                      ? "hash " + body.hashCode()
                      : String.join("|", ServerMessages.readRow(body)));
          case 'T' ->
              IntStream.range(0, body.readShort())
                  .mapToObj(i -> " " + Wire.readText(body) + ":" + body.readSlice(18).getInt(6))
                  .collect(joining());
          default -> (" " + body.toString(UTF_8).replace("\0", "")).stripTrailing();
        };
  }

  public List<String> ask(byte[]... messages) {
    return send(messages).until('Z');
  }

  public List<String> sql(String statement) {
    return ask(Messages.query(statement));
  }

  /** The last row of a query, or its error as {@code E <code>}. */
  public String value(String statement) {
    return sql(statement).stream()
        .filter(reply -> reply.startsWith("D ") || reply.startsWith("E "))
        .reduce((first, last) -> last)
        .orElse("")
        .replaceFirst("^D ", "");
  }

  public void cancel() {
    cancelAt(socket.getPort());
  }

  public void cancelAt(int port) {
    try (RawClient side = open(port)) {
      side.send(Messages.of(key::writeRequest)).awaitHangUp();
    }
  }

  public void awaitHangUp() {
    Attempt.run(
        () -> {
          try {
            in.transferTo(OutputStream.nullOutputStream());
          } catch (SocketException reset) {
            // A reset is a hang-up too.
          }
        });
  }

  @Override
  public void close() {
    Attempt.run(out::close);
  }
}
