package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.store.AdminPassword;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.admin.store.Vault;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.AccountConfig;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The people who run the appliance. They are checked from memory, so a failed store locks nobody
 * out.
 */
public class Accounts {
  private static final int MAX_STORED = 1_000;

  /** Where an account comes from, and so where it is changed. */
  public enum Source {
    BUILT_IN,
    API,
    CONFIGURATION
  }

  /** An account, less its password. */
  public record Shown(String name, Role role, Source source) {}

  private record Account(Shown shown, ScramVerifier verifier) {
    Account(String name, Role role, Source source, ScramVerifier verifier) {
      this(new Shown(name, role, source), verifier);
    }

    Actor actor() {
      String stamp = HexFormat.of().formatHex(Crypto.sha256(verifier.format().getBytes(UTF_8)));
      return new Actor(shown.name, shown.role, List.of(), stamp, null);
    }
  }

  private final SharedState state;
  private final Engine engine;
  private final byte[] saltKey;
  private final @Nullable String fixedPassword;
  private Map<AccountConfig, Account> declared = Map.of();
  private volatile Map<String, Account> all = Map.of();

  public Accounts(SharedState state, Engine engine, Vault vault, ApplianceProperties properties) {
    this.state = state;
    this.engine = engine;
    this.saltKey = vault.derive("engine");
    this.fixedPassword = properties.adminPassword();
    state.onChange(this::refresh);
  }

  /** Stores the password that the settings give admin, or makes one if there is none at all. */
  public void followSettings() {
    if (hasRightAdmin(state.current())) {
      return;
    }
    String password = requireNonNullElseGet(fixedPassword, AdminPassword::generate);
    String verifier = AdminPassword.verifierOf(password).format();
    Snapshot before =
        state.change(
            now -> new SharedState.Edit(hasRightAdmin(now) ? now : now.withAdmin(verifier)));
    // Past the logger, which may ship its lines elsewhere.
    if (fixedPassword == null && before.adminVerifier() == null) {
      System.out.println("The password of admin is " + password + " (shown only this once)");
    }
  }

  private boolean hasRightAdmin(Snapshot now) {
    return now.adminVerifier() != null
        && (fixedPassword == null || parse(now.adminVerifier()).matches(fixedPassword));
  }

  private static ScramVerifier parse(String verifier) {
    return requireNonNull(ScramVerifier.parse(verifier));
  }

  /** One that the configuration declares hides a stored one of that name. */
  private void refresh() {
    Snapshot now = state.current();
    Map<AccountConfig, Account> before = declared;
    declared =
        now.config().accounts().stream()
            .collect(
                Collectors.toMap(
                    each -> each,
                    each -> before.containsKey(each) ? before.get(each) : declare(each)));
    Map<String, Account> next = new TreeMap<>();
    now.accounts()
        .forEach(
            (name, each) ->
                next.put(name, new Account(name, each.role(), Source.API, parse(each.verifier()))));
    declared.values().forEach(account -> next.put(account.shown.name, account));
    next.put(
        AccountConfig.ADMIN,
        new Account(
            AccountConfig.ADMIN,
            Role.ADMIN,
            Source.BUILT_IN,
            now.adminVerifier() == null
                ? ScramVerifier.decoy(Crypto.random(16))
                : parse(now.adminVerifier())));
    if (!next.equals(all)) {
      all = next;
      engine.setAccounts(
          next.values().stream()
              .collect(Collectors.toMap(each -> each.shown.name, each -> each.verifier.format())));
    }
  }

  private Account declare(AccountConfig account) {
    String password = requireNonNull(account.password());
    ScramVerifier verifier = ScramVerifier.parse(password);
    // The same salt each time, so that a login lasts for as long as its password.
    byte[] salt = Arrays.copyOf(Crypto.hmac(saltKey, "account " + account.name()), 16);
    return new Account(
        account.name(),
        account.role(),
        Source.CONFIGURATION,
        verifier != null
            ? verifier
            : ScramVerifier.derive(password, salt, ScramVerifier.DEFAULT_ITERATIONS).verifier());
  }

  /** An unknown name takes as long as a wrong password. */
  public Optional<Actor> logIn(String name, String password) {
    Account account = all.get(name);
    boolean right =
        requireNonNull(account != null ? account : all.get(AccountConfig.ADMIN))
            .verifier
            .matches(password);
    return right && account != null ? Optional.of(account.actor()) : Optional.empty();
  }

  /** As the account stands now. */
  public Optional<Actor> actor(String name) {
    return Optional.ofNullable(all.get(name)).map(Account::actor);
  }

  public List<Shown> list() {
    return all.values().stream().map(Account::shown).toList();
  }

  public Optional<Shown> find(String name) {
    return Optional.ofNullable(all.get(name)).map(Account::shown);
  }

  /** What is left out stays as it is. */
  public Shown put(String name, @Nullable Role role, @Nullable String password) {
    return put(name, role, password, () -> {});
  }

  /**
   * {@code check} throws if the accounts, as the store has them, are not as the caller saw them.
   */
  private Shown put(String name, @Nullable Role role, @Nullable String password, Runnable check) {
    AtomicReference<@Nullable Account> last = new AtomicReference<>();
    state.change(
        now -> {
          check.run();
          Account account = changed(name, role, password);
          last.set(account);
          String detail = describe(all.get(name), account.shown.role, password != null);
          AuditEntry.current().ifPresent(entry -> entry.with(detail));
          return new SharedState.Edit(
              now.withAccount(
                  name, new Snapshot.StoredAccount(account.shown.role, account.verifier.format())));
        });
    return requireNonNull(last.get()).shown;
  }

  private static String describe(@Nullable Account before, Role role, boolean newPassword) {
    if (before == null) {
      return "created, with the role " + Spelling.of(role);
    }
    List<String> changes = new ArrayList<>();
    if (before.shown.role != role) {
      changes.add("the role from " + Spelling.of(before.shown.role) + " to " + Spelling.of(role));
    }
    if (newPassword) {
      changes.add("the password");
    }
    return changes.isEmpty() ? "nothing differed" : "changed " + String.join(", and ", changes);
  }

  private Account changed(String name, @Nullable Role role, @Nullable String password) {
    Account before = changeable(name);
    String fault = AccountConfig.faultOf(name);
    if (fault != null) {
      throw new InvalidConfig("name", fault);
    }
    if (before == null) {
      requireRoomFor(name);
    }
    return new Account(
        name,
        role != null ? role : existing(before, "role").shown.role,
        Source.API,
        password != null
            ? AdminPassword.verifierOf(AdminPassword.checked(password))
            : existing(before, "password").verifier);
  }

  public Shown create(String name, @Nullable Role role, @Nullable String password) {
    return put(name, role, password, () -> requireAbsent(name));
  }

  private void requireAbsent(String name) {
    if (all.containsKey(name)) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "the account \""
              + name
              + "\" exists already; choose another name, or change that account");
    }
  }

  /** As {@link #put}, for one who saw it with the role {@code was}. */
  public void change(String name, Role was, Role role, @Nullable String password) {
    put(name, role, password, () -> requireRole(name, was));
  }

  private void requireRole(String name, Role was) {
    if (find(name).orElseThrow(() -> Refusal.noSuch("account", name)).role != was) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "someone else has changed the role of "
              + name
              + ", so nothing was done; look again and repeat your change");
    }
  }

  private static Account existing(@Nullable Account account, String field) {
    if (account == null) {
      throw new InvalidConfig(field, "is missing; a new account needs one");
    }
    return account;
  }

  private void requireRoomFor(String name) {
    if (state.current().accounts().size() >= MAX_STORED) {
      throw new Refusal(
          Refusal.Kind.CONFLICT, "there are " + MAX_STORED + " accounts, the limit; delete some");
    }
    if (engine.config().consoleUsers().stream().anyMatch(user -> user.name().equals(name))) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "\"" + name + "\" is one of consoleUsers; remove it there first, or choose another name");
    }
  }

  /** Null if there is none of that name. Throws if there is one that the API cannot change. */
  private @Nullable Account changeable(String name) {
    Account account = all.get(name);
    if (account != null && account.shown.source != Source.API) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          account.shown.source == Source.BUILT_IN
              ? "the account admin always exists, with that role; PUT /admin/password changes its"
                  + " password"
              : "the configuration declares the account \"" + name + "\"; change it there");
    }
    return account;
  }

  public void delete(String name) {
    state.change(
        now -> {
          // A stored one that a declared one hides would come back when that goes.
          if (!now.accounts().containsKey(name) && changeable(name) == null) {
            throw Refusal.noSuch("account", name);
          }
          return new SharedState.Edit(now.withAccount(name, null));
        });
  }

  /** Why an account cannot change its password here, if it cannot. */
  public Optional<String> passwordFixedBy(String name) {
    return switch (find(name).map(Shown::source).orElse(Source.API)) {
      case BUILT_IN ->
          Optional.of("PGQUIVER_ADMIN_PASSWORD sets the password; change it there and restart")
              .filter(reason -> fixedPassword != null);
      case CONFIGURATION -> Optional.of("the configuration sets the password; change it there");
      case API ->
          Optional.of("this login has no password here").filter(reason -> !all.containsKey(name));
    };
  }

  /** Ends the logins that were made with the old one. */
  public void changePassword(String name, String current, String password) {
    AuditEntry.current().ifPresent(entry -> entry.on("account " + name));
    passwordFixedBy(name)
        .ifPresent(
            reason -> {
              throw new Refusal(Refusal.Kind.CONFLICT, reason);
            });
    if (logIn(name, current).isEmpty()) {
      AuditEntry.current()
          .ifPresent(entry -> entry.fail(Event.Outcome.REFUSED, "the present password was wrong"));
      throw new InvalidConfig("current", "is not the present password");
    }
    if (name.equals(AccountConfig.ADMIN)) {
      String verifier = AdminPassword.verifierOf(AdminPassword.checked(password)).format();
      state.change(now -> new SharedState.Edit(now.withAdmin(verifier)));
    } else {
      put(name, null, password);
    }
  }
}
