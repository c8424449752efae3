package dev.pgquiver.admin.fleet;

import static java.util.Objects.requireNonNullElseGet;

import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.AuthorityFiles;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.MemberStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.fleet.Member;
import dev.pgquiver.core.protocol.Version;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.Authority;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An appliance's place in a fleet: its name and number in the store, and the fleet's authority. */
public final class Enrolment {

  private static final Logger LOG = LoggerFactory.getLogger(Enrolment.class);

  /** Long enough for an appliance that runs to write to the store twice. */
  private static final Duration NAMESAKE_WATCH = Duration.ofMillis(2_500);

  /** What it has to know of its fleet while the store is away. */
  public record Roster(Member self, List<Member> others) {}

  private final Store store;
  private final MemberStore members;
  private final LocalCopy copy;
  private final Path ownAuthority;
  private final Path givenAuthority;
  private final Optional<Roster> kept;
  private final Member unnumbered;

  public Enrolment(
      ApplianceProperties properties, DataDirectory directory, Store store, LocalCopy copy) {
    this.store = store;
    this.members = new MemberStore(store);
    this.copy = copy;
    this.ownAuthority = directory.path().resolve("tls");
    this.givenAuthority = properties.givenAuthority(directory);
    this.unnumbered =
        new Member(
            properties.applianceName(),
            requireNonNullElseGet(
                properties.advertisedHost(), () -> addressOf(properties.listenHost())),
            properties.tcpPort(),
            0,
            Version.TEXT,
            Instant.now(),
            properties.configFile(),
            false);
    this.kept =
        copy.read(LocalCopy.MEMBERS, Roster.class)
            .filter(roster -> roster.self.name().equals(unnumbered.name()));
  }

  /** The address at which it listens or, if that is any, the first that others could use. */
  private static String addressOf(String listenHost) {
    if (!new HostPort(listenHost, 0).resolve().getAddress().isAnyLocalAddress()) {
      return listenHost;
    }
    try {
      return NetworkInterface.networkInterfaces()
          .sorted(Comparator.comparingInt(NetworkInterface::getIndex))
          .flatMap(NetworkInterface::inetAddresses)
          .filter(address -> !address.isLoopbackAddress() && !address.isLinkLocalAddress())
          .min(Comparator.comparingInt(address -> address.getAddress().length))
          .orElse(InetAddress.getLoopbackAddress())
          .getHostAddress();
    } catch (SocketException unknown) {
      throw new SetupException(
          "cannot find this machine's address; set PGQUIVER_ADVERTISED_HOST", unknown);
    }
  }

  /** That of the last run, with this run's address. Empty if the store has to be asked. */
  public Optional<Roster> remembered() {
    return kept.filter(roster -> AuthorityFiles.in(ownAuthority).isPresent())
        .map(roster -> new Roster(unnumbered.withNumber(roster.self.number()), roster.others));
  }

  /** Takes the fleet's authority, and has the store list this appliance. */
  public Roster join() {
    AuthorityFiles fleets =
        members.authority(
            () -> {
              Authority.in(givenAuthority);
              return AuthorityFiles.in(givenAuthority).orElseThrow();
            });
    if (!givenAuthority.equals(ownAuthority)
        && AuthorityFiles.in(givenAuthority).filter(given -> !given.isSameAs(fleets)).isPresent()) {
      throw new SetupException(
          "the authority in "
              + givenAuthority
              + " is not that of the fleet; leave PGQUIVER_TLS_DIRECTORY out, and give edges the"
              + " fleet's ca.crt");
    }
    Member self =
        register(unnumbered.withNumber(kept.map(roster -> roster.self.number()).orElse(0)));
    AuthorityFiles.in(ownAuthority)
        .filter(former -> !former.isSameAs(fleets))
        .ifPresent(
            former -> {
              former.writeTo(ownAuthority.resolve("former"));
              LOG.warn(
                  "The fleet has another authority, so edges need the new {}",
                  ownAuthority.resolve("ca.crt"));
            });
    fleets.writeTo(ownAuthority);
    Roster roster =
        new Roster(
            self,
            members.all().stream()
                .map(MemberStore.Registration::member)
                .filter(member -> !member.equals(self))
                .toList());
    remember(roster);
    return roster;
  }

  /** Throws if the store is that of another fleet. One that is empty becomes this fleet's. */
  public void requireOwnStore() {
    AuthorityFiles own = AuthorityFiles.in(ownAuthority).orElseThrow();
    store.setForeign(!members.authority(() -> own).isSameAs(own));
    store.requireOwn();
  }

  /** Returns it with its number. Throws if another appliance runs under its name. */
  Member register(Member self) {
    Optional<MemberStore.Registration> namesake = namesakeOf(self);
    if (namesake.isPresent()) {
      LockSupport.parkNanos(NAMESAKE_WATCH.toNanos());
      if (namesakeOf(self).filter(later -> !later.equals(namesake.get())).isPresent()) {
        throw new SetupException(
            "another appliance is running as \""
                + self.name()
                + "\", at "
                + namesake.get().member().address()
                + "; give this one its own PGQUIVER_NAME");
      }
    }
    return members.register(self);
  }

  /** An earlier run with the same data directory and address is none. */
  private Optional<MemberStore.Registration> namesakeOf(Member self) {
    return members.all().stream()
        .filter(
            each ->
                each.member().name().equals(self.name())
                    && !each.member().left()
                    && (each.member().number() != self.number()
                        || !each.member().address().equals(self.address())))
        .findAny();
  }

  /** For the next start. */
  void remember(Roster roster) {
    copy.write(LocalCopy.MEMBERS, roster);
  }
}
