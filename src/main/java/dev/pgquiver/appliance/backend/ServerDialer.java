package dev.pgquiver.appliance.backend;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Login;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.BackendConfig.SslMode;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLException;

/** Opens one connection to a server and logs in, with each password and kind of TLS that may do. */
record ServerDialer(
    Threads threads,
    DatabaseServer server,
    BackendConfig config,
    EventLoop loop,
    Opening.Startup startup,
    long limitMs) {
  /** The result arrives on the loop, later. */
  CompletableFuture<Handshake.Result> dial(Credential credential) {
    return passwordsOf(credential).thenCompose(passwords -> logIn(credential, passwords));
  }

  /** Does what blocks before the time limits begin. */
  private CompletableFuture<List<Credential>> passwordsOf(Credential credential) {
    String file = credential.serverPasswordFile();
    if (file == null && !requiresTls()) {
      return CompletableFuture.completedFuture(credential.forServer());
    }
    return Threads.onLoop(
        CompletableFuture.supplyAsync(
            () -> {
              if (requiresTls()) {
                server.tlsContext(config);
              }
              return file == null
                  ? credential.forServer()
                  : List.of(credential.withFilePassword(threads.files().password(file)));
            },
            threads.workers()),
        loop);
  }

  private CompletableFuture<Handshake.Result> logIn(Credential user, List<Credential> passwords) {
    Credential first = passwords.get(0);
    return server
        .addresses
        .connect(loop, limitMs)
        .thenCompose(channel -> withEitherTls(channel, first))
        .thenApply(
            login -> {
              user.noteAccepted(first);
              return login;
            })
        .exceptionallyCompose(
            failure ->
                passwords.size() > 1 && PgException.errorOf(failure).code().startsWith("28")
                    ? logIn(user, passwords.subList(1, passwords.size()))
                    : CompletableFuture.failedFuture(failure));
  }

  private CompletableFuture<Handshake.Result> withEitherTls(Channel channel, Credential password) {
    SslMode mode = config.sslMode();
    InetSocketAddress address = (InetSocketAddress) channel.remoteAddress();
    return shakeHands(channel, mode.compareTo(SslMode.PREFER) >= 0, password)
        .exceptionallyCompose(
            failure -> {
              boolean mayDiffer =
                  PgException.errorOf(failure).code().equals(PgError.NOT_AUTHORIZED)
                      || failure.getCause() instanceof SSLException;
              if (!mayDiffer || (mode != SslMode.ALLOW && mode != SslMode.PREFER)) {
                return CompletableFuture.failedFuture(failure);
              }
              return Handshake.of(Loops.connect(loop, address, limitMs))
                  .thenCompose(again -> shakeHands(again, mode == SslMode.ALLOW, password));
            });
  }

  private boolean requiresTls() {
    return config.sslMode().compareTo(SslMode.REQUIRE) >= 0;
  }

  private CompletableFuture<Handshake.Result> shakeHands(
      Channel channel, boolean askForTls, Credential password) {
    Handshake.Tls wish =
        askForTls
            ? new Handshake.Tls(
                () ->
                    CompletableFuture.supplyAsync(
                        () -> server.tlsContext(config), threads.workers()),
                server.address(),
                requiresTls())
            : null;
    return Handshake.start(
        new ChannelDuplex(channel, MemoryBudget.UNLIMITED),
        wish,
        startup,
        new Login(password, threads.workers())
            .withChannelBinding(
                config.channelBinding() != BackendConfig.ChannelBinding.DISABLE,
                config.channelBinding() == BackendConfig.ChannelBinding.REQUIRE),
        limitMs);
  }
}
