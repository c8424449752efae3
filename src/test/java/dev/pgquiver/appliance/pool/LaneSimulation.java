package dev.pgquiver.appliance.pool;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Random;

/**
 * Several users' lanes on several loops, with shared quotas, against a model of the network and the
 * clock. One seed gives one run. It checks each decision as it is made.
 */
final class LaneSimulation {
  private static final long MS = 1_000_000;
  private static final long TICK = 100 * MS;

  /** What may go wrong in a run. Each share is a probability. */
  record Weather(
      int maxConnectMs, double failedConnects, double losses, double withdrawals, boolean edits) {
    static Weather calm(int maxConnectMs) {
      return new Weather(maxConnectMs, 0, 0, 0, false);
    }
  }

  private record Event(long time, long order, int loop, Runnable action) {}

  private static final class Request extends WaitQueue.Entry {
    final Client client;
    boolean settled;

    Request(Client client, long now) {
      super(client.loop, now);
      this.client = client;
    }
  }

  private static final class Connection extends Lanes.Member {
    int loop;
    int generation;
    boolean alive = true;
    boolean closed;
    boolean lent;
    Client lastClient;
  }

  private final Random random;
  private final Weather weather;
  private final int loops;
  private final PriorityQueue<Event> events =
      new PriorityQueue<>(Comparator.comparingLong(Event::time).thenComparingLong(Event::order));
  private final Cap poolCap = new Cap();
  private final List<Cap> caps = new ArrayList<>(List.of(poolCap));
  private final List<Group> groups = new ArrayList<>();
  private final List<Client> clients = new ArrayList<>();
  private long now;
  private long order;
  private int currentLoop;
  private boolean onClientStack;
  private boolean busy = true;

  int claims;
  int granted;
  int refused;
  int withdrawn;
  int connects;
  long longestWaitMs;

  LaneSimulation(long seed, int loops, int poolLimit, Weather weather) {
    this.random = new Random(seed);
    this.loops = loops;
    this.weather = weather;
    poolCap.set(poolLimit);
    for (int loop = 0; loop < loops; loop++) {
      int index = loop;
      after(random.nextInt(100) * MS, loop, () -> tick(index));
    }
  }

  static LaneLimits limits(int size, int minSize, int reserveSize, long lifetimeMs) {
    return new LaneLimits(
        size,
        minSize,
        reserveSize,
        new Timeouts(20_000L, 0L, 0L, 0L, 5_000L, 3_000L, lifetimeMs, 200L, 1_000L, 0L, 0L));
  }

  /** Adds a user with a cap of its own, and the same number of clients for each backend. */
  void addUser(int limit, int backends, int clientsEach, LaneLimits limits) {
    Cap cap = new Cap();
    cap.set(limit);
    caps.add(cap);
    for (int backend = 0; backend < backends; backend++) {
      Group group = new Group(List.of(cap, poolCap), limits);
      groups.add(group);
      for (int i = 0; i < clientsEach; i++) {
        Client client = new Client(group, random.nextInt(loops));
        clients.add(client);
        after(random.nextInt(50) * MS, client.loop, client::claim);
      }
    }
  }

  /** Runs the clients for so long, lets everything settle, and checks that nothing is left over. */
  void run(int seconds) {
    runFor(seconds);
    busy = false;
    runFor(30);
    assertThat(granted + refused + withdrawn).as("claims that were settled").isEqualTo(claims);
    for (Group group : groups) {
      assertThat(group.connections).as("loans that never ended").noneMatch(each -> each.lent);
      assertThat(group.lanes.waiting()).isZero();
      assertThat(group.lanes.open())
          .as("slots")
          .isEqualTo(group.connections.size() + group.opening);
      group.inService = false;
    }
    runFor(10);
    assertThat(groups).as("leaked servers").allMatch(group -> group.connections.isEmpty());
    assertThat(caps).as("leaked slots").allMatch(cap -> cap.quota.shortfall() == -cap.limit);
  }

  int fewestTransactionsOfAClient() {
    return clients.stream().mapToInt(client -> client.transactions).min().orElseThrow();
  }

  private void runFor(int seconds) {
    long end = now + seconds * 1_000 * MS;
    for (int steps = 0; events.element().time <= end; steps++) {
      check(steps < 2_000_000, "the lanes keep waking each other");
      Event event = events.remove();
      now = event.time;
      currentLoop = event.loop;
      event.action.run();
    }
  }

  private void after(long delay, int loop, Runnable action) {
    events.add(new Event(now + delay, order++, loop, action));
  }

  private boolean chance(double share) {
    return busy && random.nextDouble() < share;
  }

  private void check(boolean holds, String otherwise) {
    if (!holds) {
      throw new AssertionError(otherwise + ", at " + now / MS + " ms");
    }
  }

  private void tick(int loop) {
    for (Group group : groups) {
      group.lanes.tick(loop, now);
      // The next tick of a pool without claims may be seconds away.
      check(
          groups.size() > 1 || group.lanes.waiting() > 0 || poolCap.quota.waiting() == 0,
          "a place in line is kept for no claim");
      if (loop == 0) {
        group.lanes.keepMinimum(loop, now);
      }
      if (weather.edits && chance(0.02)) {
        edit(group);
      }
    }
    after(TICK, loop, () -> tick(loop));
  }

  private void edit(Group group) {
    switch (random.nextInt(4)) {
      case 0 -> caps.get(random.nextInt(caps.size())).set(1 + random.nextInt(8));
      case 1 -> group.generation++;
      case 2 -> {
        group.paused = true;
        after(random.nextInt(500) * MS, 0, () -> group.paused = false);
      }
      default ->
          group.limits =
              limits(
                  1 + random.nextInt(5),
                  random.nextInt(3),
                  random.nextInt(2),
                  random.nextInt(2_000));
    }
    for (int loop = 0; loop < loops; loop++) {
      int index = loop;
      after(random.nextInt(3) * MS, loop, () -> group.routeAgain(index));
    }
  }

  /** A quota, beside the model's own count of what is open under it. */
  private static final class Cap {
    final Quota quota = new Quota();
    int limit;
    int open;

    void set(int next) {
      limit = next;
      quota.setLimit(next);
    }
  }

  private final class Client {
    final Group group;
    final int loop;
    int transactions;

    Client(Group group, int loop) {
      this.group = group;
      this.loop = loop;
    }

    void claim() {
      if (!busy) {
        return;
      }
      Request request = new Request(this, now);
      claims++;
      onClientStack = true;
      Connection atOnce = group.lanes.request(request, now);
      onClientStack = false;
      if (atOnce != null) {
        group.lend(request, atOnce);
      } else if (chance(weather.withdrawals)) {
        after(random.nextInt(30) * MS, loop, () -> withdraw(request));
      }
    }

    void withdraw(Request request) {
      if (!request.settled) {
        request.leaveQueue();
        request.settled = true;
        withdrawn++;
        claim();
      }
    }

    void use(Connection connection) {
      transactions++;
      // Some give the server back before they return to the pool.
      if (random.nextInt(20) == 0) {
        release(connection);
        after(MS, loop, this::claim);
        return;
      }
      after(
          (1 + random.nextInt(40)) * MS,
          loop,
          () -> {
            release(connection);
            if (random.nextBoolean()) {
              claim();
            } else {
              after(random.nextInt(40) * MS, loop, this::claim);
            }
          });
    }

    void release(Connection connection) {
      check(connection.lent, "a loan ended twice");
      connection.lent = false;
      onClientStack = true;
      group.lanes.release(loop, connection, now);
      onClientStack = false;
    }
  }

  /** One user's connections to one backend. */
  private final class Group implements LaneDriver<Request, Connection> {
    final List<Cap> shared;
    final Lanes<Request, Connection> lanes;
    final List<Connection> connections = new ArrayList<>();
    LaneLimits limits;
    boolean inService = true;
    boolean paused;
    int generation;
    int opening;

    Group(List<Cap> shared, LaneLimits limits) {
      this.shared = shared;
      this.limits = limits;
      this.lanes = new Lanes<>(loops, shared.stream().map(cap -> cap.quota).toList(), this, now);
    }

    void routeAgain(int loop) {
      List<Request> waiting = new ArrayList<>();
      lanes.drainWaiters(loop, waiting);
      for (Request request : waiting) {
        Connection atOnce = lanes.request(request, now);
        if (atOnce != null) {
          lend(request, atOnce);
        }
      }
    }

    @Override
    public boolean inLoop(int loop) {
      return loop == currentLoop;
    }

    @Override
    public LaneLimits limits() {
      return limits;
    }

    @Override
    public boolean mayOpen() {
      return inService && !paused;
    }

    @Override
    public boolean isUsable(Connection connection) {
      return inService && connection.alive && connection.generation == generation;
    }

    @Override
    public Fit fit(Connection connection, Request request) {
      return connection.lastClient == request.client ? Fit.SAME_SESSION : Fit.NEEDS_CHANGES;
    }

    @Override
    public boolean begin(Request request) {
      return !paused;
    }

    private void settle(Request request) {
      check(!request.settled, "a claim was answered twice, or after it was withdrawn");
      check(!onClientStack, "a claim was answered on a client's stack");
      check(request.loop == currentLoop, "a claim was answered on another loop");
      request.settled = true;
      longestWaitMs = Math.max(longestWaitMs, (now - request.since) / MS);
    }

    @Override
    public void lend(Request request, Connection connection) {
      settle(request);
      check(!connection.lent && !connection.closed, "a lent or closed server was lent");
      check(isUsable(connection) && !paused, "a server was lent that should not be");
      check(connection.loop == currentLoop, "another loop's server was lent");
      connection.lent = true;
      connection.lastClient = request.client;
      granted++;
      request.client.use(connection);
    }

    @Override
    public void refuse(Request request, PgError error) {
      settle(request);
      refused++;
      after(20 * MS, request.loop, request.client::claim);
    }

    @Override
    public void timeOut(Request request) {
      check(now - request.since > limits.timeouts().waitMs() * MS, "a claim timed out early");
      refuse(request, null);
    }

    @Override
    public void open(int loop) {
      connects++;
      opening++;
      check(opening <= Capacity.MAX_OPENING, "too many connections open at once");
      check(connections.size() + opening <= limits.size() + limits.reserveSize(), "over the size");
      shared.forEach(cap -> check(++cap.open <= cap.limit, "over a quota"));
      Connection connection = new Connection();
      connection.loop = loop;
      connection.generation = generation;
      after((1 + random.nextInt(weather.maxConnectMs)) * MS, loop, () -> connected(connection));
    }

    private void connected(Connection connection) {
      opening--;
      if (chance(weather.failedConnects)) {
        shared.forEach(cap -> cap.open--);
        boolean saysNo = weather.edits && random.nextBoolean();
        lanes.openFailed(connection.loop, PgError.error("08006", "no"), saysNo, now);
        return;
      }
      connections.add(connection);
      lanes.opened(connection.loop, connection, now);
      if (chance(weather.losses)) {
        after(random.nextInt(1_000) * MS, connection.loop, () -> lose(connection));
      }
    }

    private void lose(Connection connection) {
      connection.alive = false;
      int loop = connection.loop;
      after(MS, loop, () -> lanes.lost(loop, connection));
    }

    @Override
    public void close(Connection connection) {
      check(!connection.closed, "a server was closed twice");
      check(!connection.lent || !connection.alive, "a lent server was closed");
      connection.closed = true;
      connections.remove(connection);
      shared.forEach(cap -> cap.open--);
    }

    @Override
    public void move(Connection connection, int to) {
      check(
          !connection.lent && connection.loop == currentLoop,
          "a server was moved that is not free");
      after(
          random.nextInt(500_000),
          to,
          () -> {
            connection.loop = to;
            lanes.arrived(to, connection, now);
          });
    }

    @Override
    public void wake(int loop) {
      after(random.nextInt(200_000), loop, () -> lanes.woken(loop, now));
    }
  }
}
