package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.backend.FleetLease;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.invalidation.Invalidations;
import dev.pgquiver.appliance.journal.LoginFailures;
import dev.pgquiver.appliance.usage.UsageCollector;
import dev.pgquiver.core.auth.LoginSecret;
import dev.pgquiver.core.auth.LoginThrottle;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.state.SharedTexts;
import dev.pgquiver.transport.tls.ServerTls;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;

/** What all clients of one appliance share. */
public final class ClientRegistry implements QuicConnection.Host {
  /** Of the console, and of databases that have no pool. */
  public final LoginFailures loginFailures = new LoginFailures();

  public final SessionTable sessions;

  public final LocalSessions local;
  public final AtomicLong lastConnectionId = new AtomicLong();
  final FleetLease lease;
  volatile OtherAppliances others = OtherAppliances.NONE;
  final Threads threads;
  final LoginSecret secret;
  final Directory directory;
  final ServerTls tls;
  final Limits limits;
  final MemoryBudget budget;
  final EarlyTickets tickets;
  final ReplyCache replyCache = new ReplyCache();
  final SharedTexts texts;
  final LoginThrottle throttle = new LoginThrottle();
  final AddressCounter logins = new AddressCounter();
  final AnonymousConnections anonymous;
  final Invalidations invalidations;
  private final Map<Long, QuicConnection> links = new ConcurrentHashMap<>();
  private final SqlCache[] sqlCaches;
  private final UsageCollector[] usage;
  private volatile Supplier<byte[]> resetProbes = () -> new byte[0];
  volatile boolean draining;

  public ClientRegistry(
      Threads threads,
      LoginSecret secret,
      Directory directory,
      ServerTls tls,
      Limits limits,
      DatabaseServers servers,
      byte[] applianceId) {
    this.threads = threads;
    this.secret = secret;
    this.directory = directory;
    this.tls = tls;
    this.limits = limits;
    this.budget = threads.budget();
    this.texts = new SharedTexts(budget);
    this.invalidations = servers.invalidations;
    this.lease = servers.lease;
    this.sessions = new SessionTable(threads);
    this.local = new LocalSessions(sessions, directory);
    this.anonymous = new AnonymousConnections(limits);
    this.tickets = new EarlyTickets(applianceId);
    this.sqlCaches = new SqlCache[threads.loops().count()];
    Arrays.setAll(sqlCaches, loop -> new SqlCache());
    this.usage = new UsageCollector[sqlCaches.length];
    Arrays.setAll(usage, loop -> new UsageCollector());
  }

  SqlCache sqlCache(int loop) {
    return sqlCaches[loop];
  }

  /** Use it on that loop. */
  public UsageCollector usage(int loop) {
    return usage[loop];
  }

  public void joinFleet(OtherAppliances fleet) {
    others = fleet;
  }

  @Override
  public long nextConnectionId() {
    return lastConnectionId.incrementAndGet();
  }

  @Override
  public boolean mayLease() {
    return lease.isInTouch();
  }

  @Override
  public boolean hasPools() {
    return !directory.pools().isEmpty();
  }

  public void useResetProbes(Supplier<byte[]> probes) {
    resetProbes = probes;
  }

  public int loggingIn() {
    return logins.total();
  }

  public boolean isFlooded() {
    return anonymous.isFlooded();
  }

  @Override
  public Collection<QuicConnection> links() {
    return links.values();
  }

  @Override
  public void add(QuicConnection link) {
    links.put(link.id(), link);
  }

  @Override
  public void remove(QuicConnection link) {
    links.remove(link.id());
  }

  @Override
  public void moveSessionsOff(QuicConnection link) {
    sessions.review(session -> session.client.link == link);
  }

  @Override
  public MemoryBudget budget() {
    return budget;
  }

  @Override
  public byte[] resetProbe() {
    return resetProbes.get();
  }

  @Override
  public byte[] issueTicket(InetSocketAddress address) {
    return tickets.issue(address);
  }

  @Override
  public boolean isDraining() {
    return draining;
  }

  /** Turns new clients away, and has each session end or move once its transaction has. */
  public void drain() {
    draining = true;
    links().forEach(link -> link.tell(EdgeProtocol.DRAINING));
    sessions.review(session -> true);
  }
}
