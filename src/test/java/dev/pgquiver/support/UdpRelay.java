package dev.pgquiver.support;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;

/**
 * A bad network on loopback, between one edge and an appliance: it delays, drops, rebinds and
 * records.
 */
public final class UdpRelay implements AutoCloseable {
  /** More than a ping or an acknowledgement takes. */
  private static final int STRAY_BYTES = 150;

  /** The edge's next large datagram leaves from here, and no other. */
  public final AtomicReference<DatagramSocket> stray = new AtomicReference<>();

  public volatile int delayMs;
  public volatile boolean dropsUp;
  public volatile boolean dropsDown;
  public volatile int largest;
  public volatile int target;
  public final List<byte[]> sentUp = Collections.synchronizedList(new ArrayList<>());
  private final Map<DatagramSocket, Integer> droppedDown = new ConcurrentHashMap<>();
  private final DatagramSocket inside = socket();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private final List<DatagramSocket> kept = new ArrayList<>();
  private volatile DatagramSocket outside;
  private volatile SocketAddress edge;

  public UdpRelay(int target) {
    this.target = target;
    outside = newAddress();
    pump(
        inside,
        packet -> {
          edge = packet.getSocketAddress();
          if (!dropsUp) {
            byte[] bytes = Arrays.copyOf(packet.getData(), packet.getLength());
            sentUp.add(bytes);
            DatagramSocket other = bytes.length > STRAY_BYTES ? stray.getAndSet(null) : null;
            later(() -> sendUp(other == null ? outside : other, bytes));
          }
        });
  }

  public static DatagramSocket socket() {
    return Attempt.get(() -> new DatagramSocket(0, InetAddress.getLoopbackAddress()));
  }

  public void sendUp(DatagramSocket from, byte[] bytes) throws IOException {
    from.send(new DatagramPacket(bytes, bytes.length, InetAddress.getLoopbackAddress(), target));
  }

  public int port() {
    return inside.getLocalPort();
  }

  public void block(boolean blocked) {
    dropsUp = blocked;
    dropsDown = blocked;
  }

  /** From now on the appliance sees the edge at another port, and the old one is dead. */
  public void rebind() {
    DatagramSocket old = outside;
    moveTo(open("127.0.0.1"));
    if (!kept.contains(old)) {
      old.close();
    }
  }

  /** An address that can be left and returned to. It drops what arrives while it is not in use. */
  public DatagramSocket newAddress() {
    return newAddress("127.0.0.1");
  }

  public DatagramSocket newAddress(String host) {
    DatagramSocket address = open(host);
    kept.add(address);
    return address;
  }

  public void moveTo(DatagramSocket address) {
    outside = address;
  }

  /** The bytes from the appliance that were dropped at the present address. */
  public int bytesDroppedDown() {
    return droppedDown.getOrDefault(outside, 0);
  }

  private DatagramSocket open(String host) {
    DatagramSocket address = Attempt.get(() -> new DatagramSocket(0, InetAddress.getByName(host)));
    pump(
        address,
        packet -> {
          if (!dropsDown && address == outside) {
            later(
                () -> inside.send(new DatagramPacket(packet.getData(), packet.getLength(), edge)));
          } else {
            droppedDown.merge(address, packet.getLength(), Integer::sum);
          }
        });
    return address;
  }

  private void later(Attempt.Step step) {
    timer.schedule(() -> Attempt.run(step), delayMs, MILLISECONDS);
  }

  private void pump(DatagramSocket socket, Consumer<DatagramPacket> handler) {
    Attempt.inBackground(
        () -> {
          while (true) {
            DatagramPacket packet = new DatagramPacket(new byte[2048], 2048);
            socket.receive(packet);
            largest = Math.max(largest, packet.getLength());
            handler.accept(packet);
          }
        });
  }

  @Override
  public void close() {
    timer.shutdownNow();
    inside.close();
    outside.close();
    kept.forEach(DatagramSocket::close);
  }
}
