package dev.pgquiver.appliance.fleet;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.config.Refusal;
import java.io.IOException;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;

/** The other appliances that this one knows of, and the calls to them. Any thread may use it. */
final class Peers {
  static final int MAX_MEMBERS = 64;
  private static final int MAX_LEFT = 16;

  private final Map<String, Peer> byName = new ConcurrentSkipListMap<>();
  private final PeerLink.Context context;
  private volatile Member self;
  private volatile String fleetId;

  Peers(PeerLink.Context context, Member self, String fleetId) {
    this.context = context;
    this.self = self;
    this.fleetId = fleetId;
  }

  Member self() {
    return self;
  }

  void become(Member member, String fleet) {
    self = member;
    fleetId = fleet;
  }

  String calleeOf(String name) {
    return fleetId + "/" + name;
  }

  /** Those that have left too, since they may be back before they can say so. */
  Collection<Peer> everKnown() {
    return byName.values();
  }

  List<Peer> present() {
    return byName.values().stream().filter(peer -> !peer.member().left()).toList();
  }

  @Nullable Peer named(String name) {
    return byName.get(name);
  }

  /** An appliance has described itself. */
  synchronized Peer meet(Member member) {
    Peer peer = byName.computeIfAbsent(member.name(), name -> new Peer(context, member));
    // A heartbeat that was on its way can arrive after the goodbye.
    if (!peer.member().left()
        || peer.isSilent()
        || !member.startedAt().equals(peer.member().startedAt())) {
      peer.update(member);
    }
    forgetOldest();
    return peer;
  }

  /** News from the store or a third appliance counts only for one that is not heard itself. */
  synchronized void hearOf(Member member) {
    Peer peer = byName.get(member.name());
    if (member.name().equals(self.name())) {
      return;
    }
    if (peer == null && !member.left()) {
      meet(member);
    } else if (peer != null && peer.isSilent() && member.supersedes(peer.member())) {
      peer.update(member);
    }
  }

  private void forgetOldest() {
    byName.values().stream()
        .filter(peer -> peer.member().left())
        .sorted(Comparator.comparing((Peer peer) -> peer.member().startedAt()).reversed())
        .skip(MAX_LEFT)
        .forEach(peer -> byName.remove(peer.name()));
  }

  /** It fails with a {@link Refusal} if that is the answer, and otherwise if there is none. */
  <Q, A> CompletableFuture<A> call(Peer peer, Call<Q, A> call, Q question) {
    return peer.isNotWorthCalling()
        ? CompletableFuture.failedFuture(new IOException(peer.problem()))
        : tryCalling(peer, call, question);
  }

  /** The same for one that is silent. */
  <Q, A> CompletableFuture<A> tryCalling(Peer peer, Call<Q, A> call, Q question) {
    return peer.link()
        .call(calleeOf(peer.name()), call.name(), CallCodec.write(requireNonNull(question)))
        .orTimeout(call.limit().toMillis(), MILLISECONDS)
        .thenApplyAsync(
            reply -> {
              if (reply.type() == CallCodec.REFUSAL) {
                CallCodec.Refused why = CallCodec.read(reply.json(), CallCodec.Refused.class);
                throw new Refusal(why.kind(), "on appliance " + peer.name() + ", " + why.message());
              }
              return CallCodec.read(reply.json(), call.answer());
            },
            context.workers());
  }

  /** The answers of those that give one, once all have or have failed. It never waits itself. */
  <Q, A> CompletableFuture<List<A>> callAll(Call<Q, A> call, Q question) {
    List<CompletableFuture<Optional<A>>> calls =
        present().stream()
            .map(
                peer ->
                    call(peer, call, question)
                        .handle((answer, failure) -> Optional.ofNullable(answer)))
            .toList();
    return CompletableFuture.allOf(calls.toArray(CompletableFuture<?>[]::new))
        .thenApply(done -> calls.stream().flatMap(each -> each.join().stream()).toList());
  }
}
