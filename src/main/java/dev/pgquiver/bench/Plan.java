package dev.pgquiver.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.protocol.Frontend;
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
              Frontend.parse(out, "", text);
              Frontend.bind(out, "", "");
              Frontend.execute(out, "");
              Frontend.sync(out);
            });
    return switch (protocol) {
      case SIMPLE -> List.of(WireClient.bytes(out -> Frontend.query(out, text)));
      case EXTENDED -> List.of(run);
      case PREPARE ->
          List.of(
              WireClient.bytes(
                  out -> {
                    Frontend.parse(out, "", text);
                    Frontend.describe(out, 'S', "");
                    Frontend.sync(out);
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
