package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.appliance.engine.EngineSettings;
import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.config.SecretFiles;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.transport.HostName;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.ServerTls;
import java.nio.file.Path;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DataSizeUnit;
import org.springframework.boot.convert.DurationUnit;
import org.springframework.util.unit.DataSize;
import org.springframework.util.unit.DataUnit;

/** The settings of {@code serve}. docs/configuration.md explains each. */
@ConfigurationProperties("pgquiver")
public record ApplianceProperties(
    String dataDir,
    String listenHost,
    @DefaultValue("6432") int tcpPort,
    @DefaultValue("6433") int quicPort,
    @DefaultValue("localhost") List<String> hostnames,
    @Nullable String adminPassword,
    @Nullable String secretKey,
    @Nullable String storeUrl,
    @Nullable String name,
    @Nullable String advertisedHost,
    @Nullable String databaseUrl,
    @Nullable String configFile,
    @Nullable Integer threads,
    @Nullable @DataSizeUnit(DataUnit.MEGABYTES) DataSize memoryBudget,
    @DefaultValue("false") boolean https,
    @DefaultValue("25s") @DurationUnit(ChronoUnit.SECONDS) Duration shutdownTimeout,
    @DefaultValue List<String> trustedProxies,
    @DefaultValue List<String> secretFiles,
    @DefaultValue Tls tls,
    @DefaultValue LoginLimits limits) {
  public static final String DATABASE_URL = "PGQUIVER_DATABASE_URL";

  public record Tls(
      @Nullable String directory,
      @Nullable String certificate,
      @Nullable String key,
      @Nullable String clientCa,
      @Nullable String userCa) {}

  public record LoginLimits(
      @Nullable @DurationUnit(ChronoUnit.SECONDS) Duration loginTimeout,
      @Nullable Integer logins,
      @Nullable Integer loginsPerAddress,
      @Nullable Integer anonymousConnections,
      @Nullable Integer anonymousConnectionsPerAddress,
      @Nullable Integer handshakesBeforeRetry) {
    Limits orDefaults() {
      Limits usual = Limits.DEFAULT;
      return new Limits(
          requireNonNullElse(loginTimeout, usual.loginTimeout()),
          requireNonNullElse(logins, usual.logins()),
          requireNonNullElse(loginsPerAddress, usual.loginsPerAddress()),
          requireNonNullElse(anonymousConnections, usual.anonymousConnections()),
          requireNonNullElse(
              anonymousConnectionsPerAddress, usual.anonymousConnectionsPerAddress()),
          requireNonNullElse(handshakesBeforeRetry, usual.handshakesBeforeRetry()));
    }
  }

  /** An empty variable counts as one that is not set. */
  public ApplianceProperties {
    adminPassword = given(adminPassword);
    secretKey = given(secretKey);
    storeUrl = given(storeUrl);
    name = given(name);
    advertisedHost = given(advertisedHost);
    databaseUrl = given(databaseUrl);
    configFile = given(configFile);
  }

  private static @Nullable String given(@Nullable String value) {
    return value == null || value.isEmpty() ? null : value;
  }

  private static @Nullable Path path(@Nullable String value) {
    return value == null || value.isEmpty() ? null : Path.of(value);
  }

  public static SetupException keyIsMissing() {
    return new SetupException(
        StoreAddress.URL
            + " needs PGQUIVER_SECRET_KEY, the same on every appliance; make one with: openssl rand"
            + " -base64 32");
  }

  /** The store of its fleet, if it is in one. */
  public Optional<StoreAddress> fleetStore() {
    if (storeUrl != null && secretKey == null) {
      throw keyIsMissing();
    }
    if (storeUrl != null && tcpPort == 0) {
      throw new SetupException(
          "appliances call each other at pgquiver.tcp-port, so in a fleet it cannot be 0");
    }
    return Optional.ofNullable(storeUrl).map(StoreAddress::ofUrl);
  }

  public String applianceName() {
    if (name != null && !name.matches("[A-Za-z0-9][\\w.-]{0,62}")) {
      throw new SetupException(
          "PGQUIVER_NAME must be 1 to 63 letters, digits or any of _ . -, and start with a letter"
              + " or a digit");
    }
    return name != null ? name : HostName.orElse("appliance");
  }

  /** Where the operator keeps an authority, or else the data directory does. */
  public Path givenAuthority(DataDirectory directory) {
    return requireNonNullElse(path(tls.directory), directory.path().resolve("tls"));
  }

  public EngineSettings forEngine(DataDirectory directory) {
    if (Math.min(tcpPort, quicPort) < 0 || Math.max(tcpPort, quicPort) > 65_535) {
      throw new SetupException("pgquiver.tcp-port and pgquiver.quic-port must be from 0 to 65535");
    }
    // Half of the cores, since the kernel's own work on the packets needs the rest.
    int loops =
        requireNonNullElse(
            threads, Math.max(1, Math.min(16, Runtime.getRuntime().availableProcessors() / 2)));
    if (loops < 1 || loops > 256) {
      throw new SetupException("pgquiver.threads is " + loops + "; it must be from 1 to 256");
    }
    if (memoryBudget != null && memoryBudget.toMegabytes() < MemoryBudget.MIN_MB) {
      throw new SetupException(
          "pgquiver.memory-budget must be at least " + MemoryBudget.MIN_MB + " MB");
    }
    if (hostnames.isEmpty()) {
      throw new SetupException(
          "pgquiver.hostnames is empty; list the names by which clients reach this appliance");
    }
    ServerTls.Source source =
        new ServerTls.Source(
            storeUrl == null ? givenAuthority(directory) : directory.path().resolve("tls"),
            hostnames,
            path(tls.certificate),
            path(tls.key),
            path(tls.clientCa),
            path(tls.userCa));
    try {
      return new EngineSettings(
          applianceName(),
          listenHost,
          tcpPort,
          quicPort,
          loops,
          source,
          // A fleet shares its key, but no appliance may take another's tickets or resets for its
          // own.
          directory.vault().derive(storeUrl == null ? "engine" : "engine " + applianceName()),
          new HiddenKeys(directory.vault().derive("engine")),
          limits.orDefaults(),
          memoryBudget == null ? MemoryBudget.defaultLimit() : memoryBudget.toBytes(),
          trustedProxies.stream().map(AddressRange::parse).toList(),
          readableFiles());
    } catch (IllegalArgumentException wrong) {
      throw new SetupException("pgquiver.trusted-proxies: " + wrong.getMessage());
    }
  }

  /** The URL is one of the appliance's own settings, so the files that it names may be read too. */
  private SecretFiles readableFiles() {
    Stream<String> inUrl =
        databaseUrl == null || configFile != null
            ? Stream.empty()
            : DatabaseUrl.parse(ApplianceProperties.DATABASE_URL, databaseUrl)
                .secretFiles()
                .stream();
    return new SecretFiles(
        Stream.concat(secretFiles.stream(), inUrl)
            .filter(file -> !file.isBlank())
            .map(Path::of)
            .toList());
  }

  @Override
  public String toString() {
    return "ApplianceProperties";
  }
}
