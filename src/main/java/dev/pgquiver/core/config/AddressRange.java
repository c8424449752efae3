package dev.pgquiver.core.config;

import io.netty.handler.ipfilter.IpFilterRuleType;
import io.netty.handler.ipfilter.IpSubnetFilterRule;
import io.netty.util.NetUtil;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** An address, or a range of them in CIDR notation. Never a host name, which would need DNS. */
public final class AddressRange {
  private final IpSubnetFilterRule subnet;

  private AddressRange(IpSubnetFilterRule subnet) {
    this.subnet = subnet;
  }

  public static AddressRange parse(String text) {
    String[] parts = text.split("/", 2);
    InetAddress address = NetUtil.createInetAddressFromIpAddressString(parts[0]);
    int width = address instanceof Inet4Address ? 32 : 128;
    int prefix =
        parts.length == 1 ? width : parts[1].matches("\\d{1,3}") ? Integer.parseInt(parts[1]) : -1;
    if (address == null || prefix < 0 || prefix > width) {
      throw new IllegalArgumentException(
          "\"" + text + "\" is no address range; write one like 10.0.0.0/8 or fd00::/8");
    }
    return new AddressRange(new IpSubnetFilterRule(address, prefix, IpFilterRuleType.ACCEPT));
  }

  public boolean contains(InetAddress address) {
    return subnet.matches(new InetSocketAddress(address, 0));
  }
}
