package dev.pgquiver.client;

import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.edge.tunnel.TunnelDriver;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.SetupException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A socket whose other end is a {@link TunnelDriver} in this process. TCP options have no meaning
 * here.
 */
final class TunnelSocket extends Socket {
  private final Function<HostPort, Connector> connectors;
  private final BlockingChannel channel = new BlockingChannel();
  private volatile @Nullable SocketAddress remote;
  private volatile int timeoutMs;
  private volatile boolean closed;

  TunnelSocket(Function<HostPort, Connector> connectors) throws SocketException {
    super((SocketImpl) null);
    this.connectors = connectors;
  }

  @Override
  public void connect(SocketAddress endpoint, int connectMs) throws IOException {
    InetSocketAddress address = (InetSocketAddress) endpoint;
    try {
      Connector connector =
          connectors.apply(new HostPort(address.getHostString(), address.getPort()));
      channel
          .pipeline()
          .addLast(Loops.initializer(registered -> connector.accept(registered, connectMs)));
      connector.loops().get(0).register(channel).syncUninterruptibly();
    } catch (SetupException wrong) {
      throw new IOException(wrong.getMessage(), wrong);
    }
    remote = endpoint;
  }

  @Override
  public InputStream getInputStream() {
    return new InputStream() {
      @Override
      public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
      }

      @Override
      public int read(byte[] bytes, int offset, int length) throws IOException {
        return length == 0 ? 0 : channel.take(bytes, offset, length, timeoutMs);
      }

      @Override
      public int available() {
        return channel.available();
      }
    };
  }

  @Override
  public OutputStream getOutputStream() {
    return new OutputStream() {
      @Override
      public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
      }

      @Override
      public void write(byte[] bytes, int offset, int length) throws IOException {
        channel.give(bytes, offset, length);
      }
    };
  }

  @Override
  public void close() {
    closed = true;
    if (remote != null) {
      channel.close();
    }
  }

  @Override
  public boolean isClosed() {
    return closed;
  }

  @Override
  public boolean isConnected() {
    return remote != null;
  }

  @Override
  public @Nullable SocketAddress getRemoteSocketAddress() {
    return remote;
  }

  @Override
  public SocketAddress getLocalSocketAddress() {
    return new InetSocketAddress(0);
  }

  @Override
  public void setSoTimeout(int timeout) {
    timeoutMs = timeout;
  }

  @Override
  public int getSoTimeout() {
    return timeoutMs;
  }

  @Override
  public void setTcpNoDelay(boolean on) {}

  @Override
  public boolean getTcpNoDelay() {
    return true;
  }

  @Override
  public void setKeepAlive(boolean on) {}

  @Override
  public boolean getKeepAlive() {
    return true;
  }

  @Override
  public void setSendBufferSize(int size) {}

  @Override
  public int getSendBufferSize() {
    return BlockingChannel.WINDOW;
  }

  @Override
  public void setReceiveBufferSize(int size) {}

  @Override
  public int getReceiveBufferSize() {
    return BlockingChannel.WINDOW;
  }

  @Override
  public String toString() {
    return "pgquiver stream to " + remote;
  }
}
