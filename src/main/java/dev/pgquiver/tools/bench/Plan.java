package dev.pgquiver.tools.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.transport.HostPort;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a run does.
 *
 * @param streams how many clients share each QUIC connection; 0 for TCP
 * @param edge whether the clients go through an edge inside this process
 * @param reconnect whether each query logs in anew, which then counts in its latency
 */
public record Plan(
    HostPort server,
    int connections,
    int streams,
    boolean edge,
    boolean tls,
    @Nullable Path ca,
    String user,
    String password,
    String database,
    String query,
    Protocol protocol,
    boolean reconnect,
    Schedule schedule,
    int drainSeconds) {
  public enum Protocol {
    SIMPLE,
    EXTENDED,
    /**
     * Two round trips. The second parses again, so that poolers without prepared statements can
     * take part.
     */
    PREPARE
  }

  /** The bytes of each round trip of one query. */
  List<byte[]> trips() {
    byte[] text = query.getBytes(UTF_8);
    byte[] run =
        WireClient.bytes(
            out -> {
              ClientMessages.parse(out, "", text);
              ClientMessages.bind(out, "", "");
              ClientMessages.execute(out, "");
              ClientMessages.sync(out);
            });
    return switch (protocol) {
      case SIMPLE -> List.of(WireClient.bytes(out -> ClientMessages.query(out, text)));
      case EXTENDED -> List.of(run);
      case PREPARE ->
          List.of(
              WireClient.bytes(
                  out -> {
                    ClientMessages.parse(out, "", text);
                    ClientMessages.describe(out, 'S', "");
                    ClientMessages.sync(out);
                  }),
              run);
    };
  }

  int slots() {
    return connections * Math.max(1, streams);
  }

  @Override
  public String toString() {
    return (edge
            ? connections + " clients of an edge"
            : streams == 0
                ? connections + (tls ? " TLS" : " TCP") + " connections"
                : connections + " QUIC connections of " + streams + " streams")
        + " to "
        + server
        + ", "
        + Math.round(schedule.from())
        + " to "
        + Math.round(schedule.to())
        + " queries a second over "
        + schedule.seconds()
        + " s";
  }
}
