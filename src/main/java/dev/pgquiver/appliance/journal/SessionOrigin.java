package dev.pgquiver.appliance.journal;

import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Whose a session is, as events say it. The address has no port, so a client's sessions agree. */
public record SessionOrigin(String user, String application, String address) {
  private static final Pattern WITH_PORT = Pattern.compile("^\\[(.*)]:\\d+$|^([^:]*):\\d+$");

  public SessionOrigin {
    address = WITH_PORT.matcher(address).replaceFirst("$1$2");
  }

  /** The application's own address is the one that its edge gives, if it has one. */
  public static SessionOrigin of(
      String user, String application, InetSocketAddress peer, @Nullable String addressAtEdge) {
    return new SessionOrigin(
        user,
        application,
        addressAtEdge != null ? addressAtEdge : NetUtil.toAddressString(peer.getAddress()));
  }

  public String inWords() {
    return "user %s, application %s, from %s"
        .formatted(Event.quoted(user), Event.quoted(application), address);
  }
}
