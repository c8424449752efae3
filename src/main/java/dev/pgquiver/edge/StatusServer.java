package dev.pgquiver.edge;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** The edge's {@code /health}, {@code /ready} and {@code /metrics}. */
final class StatusServer implements AutoCloseable {
  private final HttpServer server;
  private final ExecutorService threads =
      Executors.newFixedThreadPool(4, new DefaultThreadFactory("pgquiver-status", true));

  StatusServer(HostPort address, Connector connector) {
    try {
      server = HttpServer.create(address.resolve(), 16);
    } catch (IOException failure) {
      throw new SetupException(
          "cannot listen on TCP "
              + address
              + " ("
              + failure.getMessage()
              + "); stop what uses it or choose another",
          failure);
    }
    server.createContext("/health", exchange -> reply(exchange, 200, "up\n"));
    server.createContext(
        "/ready",
        exchange -> {
          boolean ready = connector.isReady();
          reply(exchange, ready ? 200 : 503, ready ? "ready\n" : "no appliance answers\n");
        });
    server.createContext(
        "/metrics",
        exchange ->
            reply(
                exchange,
                200,
                metrics(connector.counters)
                    + metrics(connector.budget)
                    + metrics(connector.readCache)));
    server.setExecutor(threads);
    server.start();
  }

  int port() {
    return server.getAddress().getPort();
  }

  private static String metrics(Connector.Counters counters) {
    return metric("sessions", "Clients that are logged in.", counters.sessions)
        + metric(
            "fallback_sessions",
            "Clients that use TLS over TCP because QUIC got no answer.",
            counters.fallbackSessions)
        + metric("quic_connections", "Open QUIC connections.", counters.connections)
        + metric(
            "local_logins_total", "Logins that the edge finished by itself.", counters.localLogins)
        + metric(
            "remote_logins_total", "Logins that waited for the appliance.", counters.remoteLogins)
        + metric("early_begins_total", "BEGINs that the edge answered.", counters.earlyBegins)
        + metric(
            "early_answers_total", "Other batches that the edge answered.", counters.earlyAnswers)
        + metric(
            "moves_total",
            "Sessions that moved to another appliance or connection.",
            counters.moves)
        + metric(
            "unreachable_total", "Times that no appliance could be reached.", counters.unreachable);
  }

  private static String metrics(ReadCache cache) {
    return metric("cache_hits_total", "Reads that were answered from memory.", cache.hits)
        + metric("cache_misses_total", "Reads that may be cached, and crossed.", cache.misses)
        + metric("cache_bytes", "What cached results take of the memory budget.", cache.bytes());
  }

  private static String metrics(MemoryBudget budget) {
    return metric("memory_budget_bytes", "What sessions may hold in all.", budget.limit())
        + metric("memory_used_bytes", "What sessions hold.", budget.used())
        + metric(
            "memory_evictions_total",
            "Sessions that were ended for holding the most.",
            budget.evictions());
  }

  private static String metric(String name, String help, Number value) {
    return "# HELP pgquiver_edge_%1$s %2$s\n# TYPE pgquiver_edge_%1$s %3$s\npgquiver_edge_%1$s %4$d\n"
        .formatted(name, help, name.endsWith("_total") ? "counter" : "gauge", value.longValue());
  }

  private static void reply(HttpExchange exchange, int status, String text) throws IOException {
    try (exchange) {
      byte[] body = text.getBytes(UTF_8);
      exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
      exchange.sendResponseHeaders(status, body.length);
      exchange.getResponseBody().write(body);
    }
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }
}
