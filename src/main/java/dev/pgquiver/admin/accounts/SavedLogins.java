package dev.pgquiver.admin.accounts;

import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.LoginStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.core.config.Refusal;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Browsers' sessions in the store and in memory. While the store is away, memory serves, and what
 * has changed there is stored later.
 */
@Component
class SavedLogins {
  private static final int MAX_STRANGERS = 1_000;
  private static final Call<String, Boolean> LOG_OUT =
      Call.of("log-out", String.class, Boolean.class);

  private static final Call<String, LoginStore.Login[]> FIND =
      Call.of("find-login", String.class, LoginStore.Login[].class);

  /** The logouts that the store has yet to hear of, which a restart must not undo. */
  private static final String ENDED = "ended-logins";

  private final LoginStore table;
  private final LocalCopy copy;
  private List<String> ended;
  private final boolean shared;
  private final Fleet fleet;
  private final Map<String, LoginStore.Login> known = new ConcurrentHashMap<>();

  /** The hashes for which the store differs from memory. */
  private final Set<String> unsaved = ConcurrentHashMap.newKeySet();

  SavedLogins(Store store, LocalCopy copy, Engine engine) {
    this.copy = copy;
    this.ended = copy.read(ENDED, String[].class).map(List::of).orElse(List.of());
    unsaved.addAll(ended);
    this.table = new LoginStore(store);
    this.shared = store.isShared();
    this.fleet = engine.fleet();
    fleet.serve(LOG_OUT, hash -> unsaved.add(hash) | known.remove(hash) != null);
    fleet.serve(FIND, hash -> Stream.ofNullable(known.get(hash)).toArray(LoginStore.Login[]::new));
  }

  LoginStore.@Nullable Login find(String hash) {
    if (!unsaved.contains(hash) && (shared || !known.containsKey(hash))) {
      try {
        LoginStore.Login stored = table.find(hash).orElse(null);
        known.compute(hash, (same, mine) -> unsaved.contains(hash) ? mine : stored);
      } catch (Refusal storeFailed) {
        if (!known.containsKey(hash)) {
          fleet.askOthers(FIND, hash).stream()
              .flatMap(Arrays::stream)
              .filter(theirs -> !unsaved.contains(hash))
              .forEach(theirs -> known.putIfAbsent(hash, theirs));
        }
      }
    }
    return known.get(hash);
  }

  Collection<LoginStore.Login> all() {
    Map<String, LoginStore.Login> all = new HashMap<>(known);
    try {
      table.all().stream()
          .filter(login -> !unsaved.contains(login.hash()))
          .forEach(login -> all.put(login.hash(), login));
    } catch (Refusal storeFailed) {
      // Memory has to do.
    }
    return all.values();
  }

  void put(LoginStore.Login login) {
    boolean stranger = login.actor().isEmpty();
    // Only in a fleet can a sign-in that has begun here go on elsewhere.
    if (shared || !stranger) {
      unsaved.add(login.hash());
    }
    if (known.put(login.hash(), login) == null && stranger) {
      known.values().stream()
          .filter(other -> other.actor().isEmpty())
          .sorted(Comparator.comparing(LoginStore.Login::seenAt).reversed())
          .skip(MAX_STRANGERS)
          .forEach(oldest -> remove(oldest.hash()));
    }
    save(login.hash());
  }

  void remove(String hash) {
    LoginStore.Login gone = known.get(hash);
    if (shared || gone == null || !gone.actor().isEmpty()) {
      unsaved.add(hash);
    }
    known.remove(hash);
    save(hash);
    if (gone != null && gone.actor().isEmpty()) {
      unsaved.remove(hash);
    } else {
      keepEnded();
      fleet.askOthers(LOG_OUT, hash);
    }
  }

  @Scheduled(fixedDelay = 2_000)
  void saveRest() {
    unsaved.forEach(this::save);
    keepEnded();
  }

  private synchronized void keepEnded() {
    List<String> now = unsaved.stream().filter(hash -> !known.containsKey(hash)).sorted().toList();
    if (!now.equals(ended) && copy.write(ENDED, now)) {
      ended = now;
    }
  }

  private synchronized void save(String hash) {
    if (!unsaved.contains(hash)) {
      return;
    }
    LoginStore.Login login = known.get(hash);
    try {
      if (login == null) {
        table.remove(hash);
      } else {
        table.put(login);
      }
      if (known.get(hash) == login) {
        unsaved.remove(hash);
      }
    } catch (Refusal storeFailed) {
      // It is tried again.
    }
  }
}
