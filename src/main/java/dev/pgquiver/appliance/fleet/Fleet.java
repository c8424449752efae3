package dev.pgquiver.appliance.fleet;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MINUTES;

import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.frontend.ClientRegistry;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.appliance.rules.RuleBook;
import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.protocol.Version;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tls.Authority;
import dev.pgquiver.transport.tls.PeerTls;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * This appliance and the others that share its store. One that is alone is a fleet of one, so that
 * callers need not tell the two apart. Its methods may block.
 */
public final class Fleet implements AutoCloseable {
  public static final int MAX_MEMBERS = Peers.MAX_MEMBERS;
  private static final int MAX_THREADS = 256;

  /**
   * How another appliance stands.
   *
   * @param silence why it does not answer; null if it does
   * @param marks those of each {@link Replicated} when it last answered
   */
  public record Standing(Member member, @Nullable String silence, Map<String, String> marks) {
    static Standing of(Peer peer) {
      Peer.Heard heard = peer.heard();
      return new Standing(
          peer.member(),
          peer.isSilent() ? peer.problem() : null,
          heard == null ? Map.of() : heard.beat().marks());
    }
  }

  /** What exists only once it has joined others. */
  private record Joined(Loops loop, PeerTls tls, Peers peers, Heartbeats heartbeats) {}

  private final ExecutorService workers =
      new ThreadPoolExecutor(
          0,
          MAX_THREADS,
          1,
          MINUTES,
          new SynchronousQueue<>(),
          new DefaultThreadFactory("pgquiver-call", true));
  private final CallServer server = new CallServer(workers, this::callee);
  private final Map<String, Replicated> replicated = new ConcurrentSkipListMap<>();
  private final ClientRegistry clients;
  private final DatabaseServers servers;
  private final RuleBook rules;
  private final Journal journal;
  private volatile Member self;
  private volatile @Nullable Joined joined;

  public Fleet(
      String name,
      ClientRegistry clients,
      DatabaseServers servers,
      RuleBook rules,
      Journal journal) {
    this.rules = rules;
    this.self = new Member(name, "", 0, 0, Version.TEXT, Instant.now(), null, false);
    this.clients = clients;
    this.servers = servers;
    this.journal = journal;
  }

  /**
   * Call it before any configuration is applied, and then {@link #start}.
   *
   * @param id that of the store, which tells one fleet from another
   * @param proxies the addresses from which the TCP port wants a PROXY header
   */
  public void join(
      Member member,
      String id,
      List<Member> known,
      Authority authority,
      List<AddressRange> proxies) {
    self = member;
    Loops loop = new Loops("pgquiver-peers", 1);
    PeerTls tls = new PeerTls(authority);
    Peers peers = new Peers(new PeerLink.Context(loop.get(0), workers, tls, proxies), member, id);
    known.stream().filter(other -> !other.name().equals(member.name())).forEach(peers::meet);
    clients.joinFleet(new SessionRelay(peers, server, tls, clients.local, servers));
    joined =
        new Joined(
            loop,
            tls,
            peers,
            new Heartbeats(
                peers, server, replicated, servers, rules, clients.local.directory(), journal));
  }

  /** Takes what the others have that is newer. Returns whether any of them has answered. */
  public boolean start() {
    Joined fleet = joined;
    return fleet != null && fleet.heartbeats.start();
  }

  /** The store has another id, or has given this appliance another number. */
  public void become(Member member, String id) {
    self = member;
    requireNonNull(joined).peers.become(member, id);
  }

  public Member self() {
    return self;
  }

  private String callee() {
    return requireNonNull(joined).peers.calleeOf(self.name());
  }

  private List<Peer> others() {
    Joined fleet = joined;
    return fleet == null ? List.of() : fleet.peers.present();
  }

  /** The other appliances that have not left, by name. */
  public List<Standing> standings() {
    return others().stream().map(Standing::of).toList();
  }

  /** Those that have left too. */
  public List<Member> everKnown() {
    Joined fleet = joined;
    return fleet == null ? List.of() : fleet.peers.everKnown().stream().map(Peer::member).toList();
  }

  /** Takes what the store lists and, once that can be told, which of those still write to it. */
  public void noteRegistered(List<Member> members, @Nullable Set<String> beating) {
    Joined fleet = requireNonNull(joined);
    members.forEach(fleet.peers::hearOf);
    if (beating != null) {
      fleet.heartbeats.noteBeatingInStore(beating);
    }
    fleet.tls.renewIfDue();
  }

  /** An operator has said that this one, which is silent, will not be back. */
  public void noteRemoved(Member member) {
    requireNonNull(joined).peers.hearOf(member.leaving());
  }

  /** Has the heartbeats keep something the same on all appliances. */
  public void replicate(String name, Replicated thing) {
    replicated.put(name, thing);
  }

  /** Says how this appliance answers a call, whether that is its own or another's. */
  public <Q, A> void serve(Call<Q, A> call, Function<Q, A> answerer) {
    server.serve(call, answerer);
  }

  /** Asks the chosen appliances, this one among them. If any refuses, so does this. */
  public <Q, A> Answers<A> ask(Call<Q, A> call, Q question, Predicate<String> chosen) {
    Map<String, CompletableFuture<A>> calls = new TreeMap<>();
    for (Peer peer : others()) {
      if (chosen.test(peer.name())) {
        calls.put(peer.name(), requireNonNull(joined).peers.call(peer, call, question));
      }
    }
    Map<String, A> answers = new TreeMap<>();
    if (chosen.test(self.name())) {
      answers.put(self.name(), server.answerHere(call, question));
    }
    List<String> silent = new ArrayList<>();
    calls.forEach(
        (name, pending) -> {
          try {
            answers.put(name, pending.join());
          } catch (CompletionException failure) {
            if (failure.getCause() instanceof Refusal refusal) {
              throw refusal;
            }
            silent.add(name);
          }
        });
    return new Answers<>(answers, silent);
  }

  public <Q, A> Answers<A> askOthers(Call<Q, A> call, Q question) {
    return ask(call, question, name -> !name.equals(self.name()));
  }

  /** Empty if it is silent. */
  public <Q, A> Optional<A> askOne(String name, Call<Q, A> call, Q question) {
    return ask(call, question, name::equals).stream().findAny();
  }

  /** Tells the others that this appliance has shut down in good order, so that none misses it. */
  public void leave() {
    Joined fleet = joined;
    if (fleet != null) {
      fleet.heartbeats.leave();
    }
  }

  @Override
  public void close() {
    Joined fleet = joined;
    if (fleet != null) {
      fleet.heartbeats.close();
      fleet.loop.close();
    }
    workers.shutdown();
  }
}
