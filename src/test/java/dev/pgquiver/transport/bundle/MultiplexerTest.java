package dev.pgquiver.transport.bundle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.SharedCharge;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.NumberedStream;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Two multiplexers over carriers that deliver each in order, in pieces of any size and at any pace.
 */
class MultiplexerTest {
  private static final long ROUND_TRIP = 100_000_000;

  private final EmbeddedChannel clock = new EmbeddedChannel();
  private final List<Carrier> carriers = new ArrayList<>();
  private final List<End> accepted = new ArrayList<>();
  private final List<String> aborts = new ArrayList<>();
  private MemoryBudget budget = new MemoryBudget("a test", 1 << 30);
  private Side edge;
  private Side appliance;
  private long now;

  /** Stands for a QUIC stream, whose bytes wait until the test lets them arrive. */
  private final class Carrier extends NumberedStream {
    final ByteBuf inFlight = Unpooled.buffer();
    boolean full;

    Carrier() {
      super(0, clock.eventLoop(), MemoryBudget.UNLIMITED);
    }

    @Override
    public boolean isWritable() {
      return !full;
    }

    @Override
    public void write(ByteBuf data) {
      inFlight.writeBytes(data);
      data.release();
    }

    void arrive(ByteBuf data) {
      deliver(data);
    }

    @Override
    protected void resume() {}

    @Override
    protected void end() {}
  }

  private final class Side implements BundleLink {
    final Multiplexer multiplexer;
    final Map<Carrier, Carrier> farEnds = new LinkedHashMap<>();
    Side peer;

    Side(Consumer<Duplex> acceptor) {
      multiplexer = new Multiplexer(this, clock.eventLoop(), budget, acceptor);
    }

    @Override
    public Duplex openCarrier() {
      Carrier near = new Carrier();
      Carrier far = new Carrier();
      peer.multiplexer.readCarrier(far);
      farEnds.put(near, far);
      carriers.add(near);
      return near;
    }

    @Override
    public void wake(int bytes) {}

    @Override
    public long roundTripNanos() {
      return ROUND_TRIP;
    }

    @Override
    public void abort(String reason) {
      aborts.add(reason);
    }

    void send() {
      multiplexer.sendSmall(now);
      multiplexer.sendLarge(now);
      clock.runPendingTasks();
    }
  }

  private static final class End implements Duplex.Reader {
    final Duplex stream;
    final ByteBuf sent = Unpooled.buffer();
    final ByteBuf got = Unpooled.buffer();
    boolean closed;

    End(Duplex stream) {
      this.stream = stream;
      stream.readWith(this);
    }

    void write(byte[] bytes) {
      sent.writeBytes(bytes);
      stream.write(Unpooled.copiedBuffer(bytes));
    }

    @Override
    public void received(ByteBuf data) {
      assertThat(closed).isFalse();
      got.writeBytes(data);
      data.release();
    }

    @Override
    public void closed() {
      closed = true;
    }

    @Override
    public void failed(Throwable cause) {
      throw new AssertionError(cause);
    }

    long id() {
      return ((NumberedStream) stream).id();
    }
  }

  private void connect(long budgetBytes) {
    budget = new MemoryBudget("a test", budgetBytes);
    carriers.clear();
    accepted.clear();
    edge = new Side(null);
    appliance = new Side(stream -> accepted.add(new End(stream)));
    edge.peer = appliance;
    appliance.peer = edge;
  }

  private End open() {
    return new End(edge.multiplexer.open());
  }

  private End peerOf(End opened) {
    return accepted.stream().filter(end -> end.id() == opened.id()).findAny().orElse(null);
  }

  private void arrive(Carrier carrier, int bytes) {
    int length = Math.min(bytes, carrier.inFlight.readableBytes());
    if (length > 0) {
      edge.farEnds
          .getOrDefault(carrier, appliance.farEnds.get(carrier))
          .arrive(Unpooled.buffer(length).writeBytes(carrier.inFlight, length));
      carrier.inFlight.discardSomeReadBytes();
    }
    clock.runPendingTasks();
  }

  /** Returns how many bytes have crossed. */
  private int roundTrip() {
    int crossed = 0;
    for (Side side : List.of(edge, appliance)) {
      clock.runPendingTasks();
      side.send();
      for (Carrier carrier : side.farEnds.keySet()) {
        crossed += carrier.inFlight.readableBytes();
        arrive(carrier, Integer.MAX_VALUE);
      }
    }
    now += ROUND_TRIP;
    return crossed;
  }

  private int settle() {
    int trips = 0;
    while (roundTrip() > 0) {
      trips++;
    }
    return trips;
  }

  @Property(seed = "1", tries = 150)
  void everyByteArrivesOnceAndInOrderWhateverOvertakesWhat(@ForAll long seed) {
    Random random = new Random(seed);
    connect(random.nextBoolean() ? 1 << 30 : 48 << 20);
    SharedCharge pressure = new SharedCharge(budget, 0);
    List<End> opened = new ArrayList<>(List.of(open(), open(), open(), open()));
    for (int step = 0; step < 300; step++) {
      List<End> ends = random.nextBoolean() || accepted.isEmpty() ? opened : accepted;
      End end = ends.get(random.nextInt(ends.size()));
      Carrier carrier =
          carriers.isEmpty() ? new Carrier() : carriers.get(random.nextInt(carriers.size()));
      switch (random.nextInt(10)) {
        case 0, 1 -> {
          byte[] bytes =
              new byte[1 + random.nextInt(List.of(20, 2_000, 300_000).get(random.nextInt(3)))];
          random.nextBytes(bytes);
          if (end.stream.isWritable()) {
            end.write(bytes);
          }
        }
        case 2 -> end.stream.setReading(random.nextInt(3) > 0);
        case 3, 4 -> (random.nextBoolean() ? edge : appliance).send();
        case 5, 6 ->
            arrive(carrier, random.nextBoolean() ? random.nextInt(30) : random.nextInt(400_000));
        case 7 -> carrier.full = random.nextInt(4) == 0;
        case 8 -> {
          now += random.nextInt(3) * ROUND_TRIP;
          (random.nextBoolean() ? edge : appliance).multiplexer.returnSpareCredit();
        }
        default -> {
          pressure.release();
          pressure = new SharedCharge(budget, random.nextInt(3) == 0 ? 37 << 20 : 0);
        }
      }
    }
    pressure.release();
    carriers.forEach(carrier -> carrier.full = false);
    opened.forEach(end -> end.write(new byte[1]));
    Stream.concat(opened.stream(), accepted.stream()).forEach(end -> end.stream.setReading(true));
    settle();
    for (End near : opened) {
      End last = random.nextBoolean() ? near : peerOf(near);
      last.write(new byte[random.nextInt(600_000)]);
      last.stream.closeWhenSent();
    }
    settle();
    assertThat(aborts).isEmpty();
    for (End near : opened) {
      assertThat(peerOf(near).got.equals(near.sent) && near.got.equals(peerOf(near).sent)).isTrue();
      assertThat(near.closed && peerOf(near).closed).isTrue();
    }
    assertThat(budget.used()).isZero();
  }

  @Test
  void aLossDelaysOnlyTheSessionsInItsPacket() {
    connect(1 << 30);
    List<End> sessions = Stream.generate(this::open).limit(60).toList();
    for (int from = 0; from < 60; from += 20) {
      sessions.subList(from, from + 20).forEach(end -> end.write(new byte[100]));
      edge.send();
      now += ROUND_TRIP / 2;
    }
    assertThat(carriers)
        .hasSizeBetween(6, 9)
        .allMatch(carrier -> carrier.inFlight.readableBytes() <= Multiplexer.BUNDLE_BYTES);
    int lost = carriers.get(0).inFlight.readableBytes() / (100 + Frame.HEADER);
    carriers.stream().skip(1).forEach(carrier -> arrive(carrier, Integer.MAX_VALUE));
    assertThat(accepted).hasSize(60 - lost);
    settle();
    assertThat(accepted).hasSize(60).allMatch(end -> end.got.readableBytes() == 100);
  }

  @Test
  void aWindowGrowsWhileDataFlowsAndIsGivenBackAfterwards() {
    connect(1 << 30);
    End sender = open();
    sender.write(new byte[20 << 20]);
    assertThat(settle()).as("round trips").isLessThanOrEqualTo(6);
    assertThat(budget.used()).isGreaterThan(8 << 20);
    edge.multiplexer.returnSpareCredit();
    edge.multiplexer.returnSpareCredit();
    settle();
    assertThat(budget.used()).isZero();
  }

  @Test
  void aSessionThatIsNotReadHoldsOneWindowAndStopsNoOther() {
    connect(1 << 30);
    End stalled = open();
    End other = open();
    stalled.write(new byte[1]);
    settle();
    peerOf(stalled).stream.setReading(false);
    stalled.write(new byte[1 << 20]);
    other.write(new byte[1 << 20]);
    settle();
    assertThat(peerOf(other).got.readableBytes()).isEqualTo(1 << 20);
    assertThat(((NumberedStream) stalled.stream).unsentBytes())
        .isEqualTo((1 << 20) + 1 - ReceiveWindow.INITIAL);
  }

  @ParameterizedTest
  @CsvSource({
    "DATA,0,0,overrun",
    "CREDIT,0,-1,too much credit",
    "RETURN,0,999999,overrun",
    "END,999999,0,skipped"
  })
  void aPeerThatBreaksTheRulesLosesItsConnection(Frame kind, int stream, int value, String reason) {
    connect(1 << 30);
    ByteBuf frames = Unpooled.buffer();
    int length = kind == Frame.DATA ? 60_000 : 0;
    for (int piece = 1; piece <= 5; piece++) {
      kind.writeHeader(frames, stream, value + piece * length, length);
      frames.writeZero(length);
    }
    edge.openCarrier().write(frames);
    arrive(carriers.get(0), Integer.MAX_VALUE);
    assertThat(aborts).first().asString().contains(reason);
  }
}
