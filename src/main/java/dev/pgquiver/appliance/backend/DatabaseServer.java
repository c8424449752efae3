package dev.pgquiver.appliance.backend;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.BackendConfig.SslMode;
import dev.pgquiver.core.config.SecretFiles;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.ClientTls;
import io.netty.handler.ssl.SslContext;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One PostgreSQL server: what all pools that use it share. Any thread may use it. */
public final class DatabaseServer {
  private record TlsKey(SslMode mode, @Nullable String trusted, List<X509Certificate> shown) {}

  private final HostPort address;
  final ServerAddresses addresses;
  private final ServerBudget budget;
  private final SecretFiles files;
  private final Cache<TlsKey, SslContext> tlsContexts =
      Caffeine.newBuilder().maximumSize(64).executor(Runnable::run).build();

  /** The databases that statements are waiting to have to themselves, and how many are. */
  private final Map<String, Integer> vacated = new ConcurrentHashMap<>();

  /** Counts the times that one of its backends has wanted the attention of its health checks. */
  final AtomicInteger stirs = new AtomicInteger();

  private volatile List<List<String>> builtIns = List.of();

  /** Set while one of its pools logs in to see what a reload has changed. */
  public final AtomicBoolean followingReload = new AtomicBoolean();

  final ServerWatch watch;
  private volatile long loginsDoubtedAt = System.nanoTime() - TimeUnit.DAYS.toNanos(1);

  DatabaseServer(HostPort address, Threads threads, Consumer<Invalidation> invalidations) {
    this.watch =
        new ServerWatch(
            address,
            event -> {
              doubtLogins();
              invalidations.accept(event);
            });
    this.address = address;
    this.addresses = new ServerAddresses(address, threads.workers());
    this.budget = new ServerBudget(address, threads.monitorLoop());
    this.files = threads.files();
  }

  public HostPort address() {
    return address;
  }

  public ServerBudget budget() {
    return budget;
  }

  /** New clients now need a new login check. No connection is closed. */
  public void doubtLogins() {
    loginsDoubtedAt = System.nanoTime();
  }

  /** When its last reload was noticed, by {@link System#nanoTime}. */
  public long reloadedAt() {
    return watch.reloadedAt;
  }

  public long loginsDoubtedAt() {
    return loginsDoubtedAt;
  }

  /** No connection to the database is opened until the result is run. */
  public Runnable vacate(String database) {
    vacated.merge(database, 1, Integer::sum);
    return () -> vacated.computeIfPresent(database, (name, count) -> count == 1 ? null : count - 1);
  }

  boolean isVacated(String database) {
    return !vacated.isEmpty() && vacated.containsKey(database);
  }

  /** An equal list, which its databases hold once between them. */
  List<List<String>> shareBuiltIns(List<List<String>> rows) {
    List<List<String>> known = builtIns;
    builtIns = known.equals(rows) ? known : rows;
    return known.equals(rows) ? known : rows;
  }

  /** It blocks. The JDK's TLS takes half a second to load, which a server without TLS is spared. */
  SslContext tlsContext(BackendConfig backend) {
    SslMode mode = backend.sslMode();
    CertifiedKey own = certificateOf(backend);
    // As in libpq, "require" verifies the chain if a root certificate is given.
    boolean verify =
        mode.compareTo(SslMode.VERIFY_CA) >= 0
            || (mode == SslMode.REQUIRE && backend.sslRootCert() != null);
    return tlsContexts.get(
        new TlsKey(mode, backend.sslRootCert(), own == null ? List.of() : own.chain()),
        key -> ClientTls.forPostgres(key.trusted, verify, mode == SslMode.VERIFY_FULL, own));
  }

  private @Nullable CertifiedKey certificateOf(BackendConfig backend) {
    try {
      return backend.sslCertFile() == null || backend.sslKeyFile() == null
          ? null
          : CertifiedKey.read(
              files.locate(backend.sslCertFile()), files.locate(backend.sslKeyFile()));
    } catch (SetupException unusable) {
      throw new PgException(PgError.NOT_AUTHORIZED, String.valueOf(unusable.getMessage()));
    }
  }
}
