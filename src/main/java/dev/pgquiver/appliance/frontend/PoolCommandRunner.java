package dev.pgquiver.appliance.frontend;

import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.DATABASE_REPLACED;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.DEFAULTS_CHANGED;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.REPLIES_IN_DOUBT;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.SCHEMA_CHANGED;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.CatalogWatcher;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.session.PoolAnswer;
import dev.pgquiver.core.session.PoolCommand;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Carries out one session's {@link PoolCommand}s, and ends what they have started. */
final class PoolCommandRunner {
  private final SessionPoolView view;
  private final Pool pool;
  private final ClientRegistry registry;
  private List<CatalogWatcher> changing = List.of();
  private List<Runnable> drainEnds = List.of();

  PoolCommandRunner(SessionPoolView view) {
    this.view = view;
    this.pool = view.pool();
    this.registry = view.registry();
  }

  /** A question is answered to {@code answers}, on any thread. */
  void run(PoolCommand command, Consumer<PoolAnswer> answers) {
    if (command instanceof PoolCommand.NoteFollowUp note) {
      pool.followUps.noteFollowed(note.followUp(), note.opening(), note.came());
    } else if (command instanceof PoolCommand.NoteGreeting note) {
      view.admission().noteGreeting(view.greetingKey(), note.greeting());
    } else if (command instanceof PoolCommand.DoubtReplies) {
      registry.invalidations.publish(REPLIES_IN_DOUBT.inPool(pool.name()));
    } else if (command instanceof PoolCommand.NoteDefaultsChanged note) {
      publishDefaultsChanged(note.shard());
    } else if (command instanceof PoolCommand.StartCatalogChange start) {
      startCatalogChange(databaseOf(start.shard()));
    } else if (command instanceof PoolCommand.EndCatalogChange end) {
      changing.forEach(watcher -> watcher.changeEnded(end.mayHaveCommitted()));
      changing = List.of();
    } else if (command instanceof PoolCommand.AskOwner ask) {
      pool.owns(ask.shard(), view.user().loginPool().credential().user(), ask.database())
          .exceptionally(failure -> false)
          .thenAccept(owns -> answers.accept(new PoolAnswer.Owner(ask.database(), owns)));
    } else if (command instanceof PoolCommand.FindSession find) {
      findElsewhere(find)
          .thenAccept(
              login -> answers.accept(new PoolAnswer.Session(find.pid(), login.orElse(null))));
    } else if (command instanceof PoolCommand.DrainDatabase drain) {
      drain(drain.shard(), drain.database());
    } else if (command instanceof PoolCommand.EndDatabaseDrains) {
      drainEnds.forEach(Runnable::run);
      drainEnds = List.of();
    } else if (command instanceof PoolCommand.NoteDatabaseReplaced note) {
      publishReplaced(note.shard(), note.database());
    } else if (command instanceof PoolCommand.StartNotifying start) {
      pool.listener.noteSender(start.serverPid(), start.sessionPid());
    } else if (command instanceof PoolCommand.StopNotifying stop) {
      pool.listener.forgetSender(stop.serverPid());
    } else {
      signal((PoolCommand.SignalSession) command);
    }
  }

  /** After DDL. Completes, on any thread, when nobody answers from what was learnt before it. */
  CompletableFuture<Void> endEpoch(int shard) {
    return registry.invalidations.publish(new Invalidation(SCHEMA_CHANGED, databaseOf(shard)));
  }

  /** All pools that share the shard's database, or this one alone while it has no primary. */
  private Scope databaseOf(int shard) {
    BackendDatabase primary = pool.backends.authority(shard);
    return primary == null
        ? new Scope.OfPools(pool.name())
        : new Scope.OfDatabase(primary.server().address(), primary.database());
  }

  private void startCatalogChange(Scope scope) {
    changing =
        registry.directory.pools().stream().flatMap(other -> other.watchersIn(scope)).toList();
    changing.forEach(CatalogWatcher::changeStarts);
  }

  private void publishDefaultsChanged(int shard) {
    pool.backends.all().stream()
        .filter(backend -> backend.config().shard() == shard)
        .map(backend -> DEFAULTS_CHANGED.onServer(backend.server().address()))
        .forEach(registry.invalidations::publish);
  }

  private void publishReplaced(int shard, String database) {
    BackendDatabase here = pool.backends.authority(shard);
    if (here != null) {
      Scope scope = new Scope.OfDatabase(here.server().address(), database);
      registry.invalidations.publish(new Invalidation(DATABASE_REPLACED, scope));
    }
  }

  private void drain(int shard, String database) {
    BackendDatabase here = pool.backends.authority(shard);
    if (here == null) {
      return;
    }
    drainEnds = new ArrayList<>(drainEnds);
    drainEnds.add(registry.local.vacate(here.server(), database));
    drainEnds.add(registry.others.vacate(new Scope.OfDatabase(here.server().address(), database)));
  }

  private CompletableFuture<Optional<String>> findElsewhere(PoolCommand.FindSession find) {
    BackendDatabase here = pool.backends.authority(find.shard());
    return here == null
        ? CompletableFuture.completedFuture(Optional.empty())
        : registry.others.loginOf(find.pid(), here.server().address());
  }

  private void signal(PoolCommand.SignalSession signal) {
    if (!registry.local.signal(signal.pid(), signal.terminates())) {
      registry.others.signal(signal.pid(), signal.terminates());
    }
  }
}
