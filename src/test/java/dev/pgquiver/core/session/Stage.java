package dev.pgquiver.core.session;

import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Where a scene plays: PostgreSQL itself, or a pool of three. It keeps what the clients saw. */
final class Stage implements AutoCloseable {
  static final int POOL_SIZE = 3;
  static final String FIXTURE =
      """
      DROP SCHEMA IF EXISTS public, north, "South West" CASCADE; CREATE SCHEMA public; CREATE SCHEMA north; CREATE SCHEMA "South West";
      CREATE TABLE public.item (n int PRIMARY KEY); CREATE TABLE north.item AS SELECT 'north' AS n; CREATE TABLE "South West".item AS SELECT 2.5 AS n\
      """;

  final List<Object> seen = new ArrayList<>();
  private final List<RawClient> clients = new ArrayList<>();
  private final int port;
  private final String database;

  Stage(int port, String database) {
    this.port = port;
    this.database = database;
  }

  RawClient connect(String... parameters) {
    RawClient client = Postgres.connect(port, database, parameters);
    clients.add(client);
    return client;
  }

  void see(Object... things) {
    for (Object thing : things) {
      seen.add(String.valueOf(thing));
    }
  }

  void play(RawClient client, String... statements) {
    for (String statement : statements) {
      see(client.sql(statement));
    }
  }

  /** Acts while other clients each hold a server. */
  void whileBusy(int count, Consumer<List<RawClient>> action) {
    List<RawClient> others = Stream.generate(this::connect).limit(count).toList();
    others.forEach(other -> other.sql("BEGIN; SELECT 1"));
    action.accept(others);
    others.forEach(other -> other.sql("ROLLBACK"));
  }

  /** Sees what an action gives after its client's last server has been taken away. */
  void moved(Supplier<Object> action) {
    for (int count = 1; count < POOL_SIZE; count++) {
      whileBusy(count, others -> see(action.get()));
    }
  }

  void othersSee(String statement) {
    whileBusy(POOL_SIZE - 1, others -> others.forEach(other -> play(other, statement)));
  }

  /** Times out if a client still holds a server. */
  void poolIsFree() {
    whileBusy(POOL_SIZE, others -> see("free"));
  }

  @Override
  public void close() {
    clients.forEach(RawClient::close);
  }
}
