package dev.pgquiver.transport;

import static java.util.Objects.requireNonNullElse;

import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An address as a user writes it. */
public record HostPort(String host, int port) {
  private static final Pattern FORM =
      Pattern.compile("(?:\\[([0-9a-fA-F:.]+)]|([^:\\s]+)):(\\d{1,5})");

  public static HostPort parse(String text) {
    Matcher parts = FORM.matcher(text.strip());
    if (!parts.matches() || Integer.parseInt(parts.group(3)) > 65_535) {
      throw new SetupException(
          "\"" + text + "\" is no address; write HOST:PORT, like db.example.com:6433");
    }
    return new HostPort(
        requireNonNullElse(parts.group(1), parts.group(2)), Integer.parseInt(parts.group(3)));
  }

  /** May ask DNS, so never call it on an event loop. */
  public List<InetSocketAddress> resolveAll() {
    try {
      return Arrays.stream(InetAddress.getAllByName(host))
          .map(address -> new InetSocketAddress(address, port))
          .toList();
    } catch (UnknownHostException unknown) {
      throw new SetupException(
          "the host name \"" + host + "\" does not resolve; check its spelling and DNS");
    }
  }

  public InetSocketAddress resolve() {
    return resolveAll().get(0);
  }

  /** This name, with the address that it stands for if that reads differently. */
  public String describe(InetSocketAddress address) {
    String numeric =
        NetUtil.toSocketAddressString(address.getAddress().getHostAddress(), address.getPort());
    return numeric.equals(toString()) ? numeric : this + " (" + numeric + ")";
  }

  @Override
  public String toString() {
    return NetUtil.toSocketAddressString(host, port);
  }
}
