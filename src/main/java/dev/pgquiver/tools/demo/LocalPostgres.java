package dev.pgquiver.tools.demo;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.pgquiver.transport.tls.PrivateFiles;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;

/** A throwaway PostgreSQL on loopback, in a temporary directory. Under root it runs as nobody. */
public final class LocalPostgres implements AutoCloseable {
  public static final String USER = "app";
  private static final boolean ROOT = "root".equals(System.getProperty("user.name"));

  private final Path bin = PostgresBinaries.find();
  private final Path home;
  private final int port = freePort(0);

  private LocalPostgres() throws IOException {
    home = Files.createTempDirectory("pgquiver-postgres");
    if (ROOT) {
      Files.setOwner(
          home,
          home.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName("nobody"));
    }
  }

  /** Makes a cluster whose superuser is {@link #USER}, and starts it. */
  public static LocalPostgres create(String password) throws IOException {
    LocalPostgres postgres = new LocalPostgres();
    Path file = Files.writeString(postgres.home.resolve("password"), password);
    PrivateFiles.permit(file, "rw-r--r--");
    postgres.program(
        "initdb",
        "-D",
        "data",
        "-U",
        USER,
        "--pwfile",
        file.toString(),
        "-A",
        "scram-sha-256",
        "-E",
        "UTF8",
        "--locale",
        "C",
        "--no-sync");
    Files.delete(file);
    postgres.configure(
        "listen_addresses = '127.0.0.1'\n"
            + "unix_socket_directories = ''\n"
            + "fsync = off\n"
            + "wal_level = logical\n"
            + "shared_buffers = 32MB");
    postgres.start();
    return postgres;
  }

  /** Starts a standby of this server, which is stopped for the moment that the copy takes. */
  public LocalPostgres createReplica(String password) throws IOException {
    LocalPostgres replica = new LocalPostgres();
    stop("fast");
    FileUtils.copyDirectory(data().toFile(), replica.data().toFile());
    start();
    Files.createFile(replica.data().resolve("standby.signal"));
    try (Stream<Path> files = Files.walk(replica.data())) {
      for (Path file : files.toList()) {
        Files.setOwner(file, Files.getOwner(home));
      }
    }
    PrivateFiles.permit(replica.data(), "rwx------");
    replica.configure(
        "primary_conninfo = 'host=127.0.0.1 port="
            + port
            + " user="
            + USER
            + " password="
            + password
            + "'");
    replica.start();
    return replica;
  }

  public Path data() {
    return home.resolve("data");
  }

  public int port() {
    return port;
  }

  public void configure(String lines) throws IOException {
    Files.writeString(data().resolve("postgresql.conf"), lines + "\n", StandardOpenOption.APPEND);
  }

  public void start() throws IOException {
    program("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", "-p " + port);
  }

  /** {@code mode} is pg_ctl's: fast, or immediate for a crash. */
  public void stop(String mode) throws IOException {
    if (Files.exists(data().resolve("postmaster.pid"))) {
      program("pg_ctl", "stop", "-w", "-D", "data", "-m", mode);
    }
  }

  private void program(String name, String... arguments) throws IOException {
    List<String> command =
        new ArrayList<>(
            ROOT
                ? List.of("setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups")
                : List.of());
    command.add(bin.resolve(name).toString());
    command.addAll(List.of(arguments));
    run(home, command);
  }

  static void run(Path directory, List<String> command) throws IOException {
    // A file, since a server that the command leaves running would keep a pipe open.
    Path output = Files.createTempFile(directory, "output", null);
    Process process =
        new ProcessBuilder(command)
            .directory(directory.toFile())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    if (process.onExit().orTimeout(10, TimeUnit.MINUTES).join().exitValue() != 0) {
      throw new IOException(
          String.join(" ", Files.readString(output, ISO_8859_1).strip().lines().limit(3).toList()));
    }
  }

  /** The wished port if it is free for TCP and UDP, else any that is. */
  public static int freePort(int wish) {
    try (ServerSocket tcp = new ServerSocket(wish, 1, InetAddress.getLoopbackAddress());
        DatagramSocket udp =
            new DatagramSocket(tcp.getLocalPort(), InetAddress.getLoopbackAddress())) {
      return udp.getLocalPort();
    } catch (IOException taken) {
      return freePort(0);
    }
  }

  @Override
  public void close() {
    try {
      stop("immediate");
    } catch (IOException alreadyGone) {
      // It may have been stopping by itself.
    }
    FileUtils.deleteQuietly(home.toFile());
  }
}
