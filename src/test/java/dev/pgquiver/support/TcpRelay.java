package dev.pgquiver.support;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Passes connections from another loopback address on, until it is told to swallow their bytes. */
public final class TcpRelay implements AutoCloseable {
  public volatile boolean cut;
  private final ServerSocket listener;
  private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();

  /** Listens at {@code host}, for the same port of 127.0.0.1. */
  public TcpRelay(String host, int port) {
    listener = Attempt.get(() -> new ServerSocket(port, 50, InetAddress.getByName(host)));
    Attempt.inBackground(
        () -> {
          while (true) {
            relay(listener.accept(), port);
          }
        });
  }

  private void relay(Socket caller, int port) throws IOException {
    try {
      Socket callee = new Socket("127.0.0.1", port);
      Attempt.inBackground(() -> pump(caller, callee));
      Attempt.inBackground(() -> pump(callee, caller));
    } catch (ConnectException down) {
      caller.close();
    }
  }

  private Void pump(Socket from, Socket to) throws IOException, InterruptedException {
    sockets.add(from);
    try (from;
        to) {
      from.setTcpNoDelay(true);
      byte[] bytes = new byte[8192];
      for (int length; (length = from.getInputStream().read(bytes)) > 0; ) {
        while (cut && !listener.isClosed()) {
          Thread.sleep(20);
        }
        to.getOutputStream().write(bytes, 0, length);
      }
      return null;
    } finally {
      sockets.remove(from);
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    for (Socket socket : sockets) {
      socket.close();
    }
  }
}
