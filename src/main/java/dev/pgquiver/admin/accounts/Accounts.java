package dev.pgquiver.admin.accounts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.store.AccountStore;
import dev.pgquiver.admin.store.AdminPassword;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.Refusal;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.AccountConfig;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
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

  private final Store store;
  private final AccountStore table;
  private final Engine engine;
  private final boolean fixedPassword;
  private final Map<String, Account> stored = new HashMap<>();
  private Map<AccountConfig, Account> declared = Map.of();
  private ScramVerifier admin;
  private volatile Map<String, Account> all = Map.of();

  public Accounts(Store store, Engine engine, ApplianceProperties properties) {
    this.store = store;
    this.table = new AccountStore(store);
    this.engine = engine;
    String given = properties.adminPassword();
    this.fixedPassword = given != null;
    ScramVerifier kept = store.adminVerifier().map(ScramVerifier::parse).orElse(null);
    if (kept != null && (given == null || kept.matches(given))) {
      admin = kept;
    } else {
      String password = given != null ? given : AdminPassword.generate();
      admin = saveAdmin(password);
      // Past the logger, which may ship its lines elsewhere.
      if (given == null) {
        System.out.println("The password of admin is " + password + " (shown only this once)");
      }
    }
    table
        .accounts()
        .forEach(
            each ->
                stored.put(
                    each.name(),
                    new Account(
                        each.name(),
                        each.role(),
                        Source.API,
                        requireNonNull(ScramVerifier.parse(each.verifier())))));
    refresh();
  }

  private ScramVerifier saveAdmin(String password) {
    ScramVerifier verifier = AdminPassword.verifierOf(password);
    store.saveAdminVerifier(verifier.format());
    return verifier;
  }

  /**
   * Call it when the configuration has changed. One that it declares hides a stored one of that
   * name.
   */
  public final synchronized void refresh() {
    Map<AccountConfig, Account> before = declared;
    declared =
        engine.config().accounts().stream()
            .collect(
                Collectors.toMap(
                    each -> each,
                    each -> before.containsKey(each) ? before.get(each) : declare(each)));
    Map<String, Account> next = new TreeMap<>(stored);
    declared.values().forEach(account -> next.put(account.shown.name, account));
    next.put(
        AccountConfig.ADMIN, new Account(AccountConfig.ADMIN, Role.ADMIN, Source.BUILT_IN, admin));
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
    byte[] salt =
        Arrays.copyOf(Crypto.hmac(engine.settings().secret(), "account " + account.name()), 16);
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
  public synchronized Shown put(String name, @Nullable Role role, @Nullable String password) {
    Account before = changeable(name);
    String fault = AccountConfig.faultOf(name);
    if (fault != null) {
      throw new InvalidConfig("name", fault);
    }
    if (before == null) {
      requireRoomFor(name);
    }
    Account account =
        new Account(
            name,
            role != null ? role : existing(before, "role").shown.role,
            Source.API,
            password != null
                ? AdminPassword.verifierOf(AdminPassword.checked(password))
                : existing(before, "password").verifier);
    table.put(new AccountStore.Stored(name, account.shown.role, account.verifier.format()));
    stored.put(name, account);
    refresh();
    AuditEntry.current()
        .ifPresent(
            entry ->
                entry.with(
                    "role "
                        + Spelling.of(account.shown.role)
                        + (password == null ? "" : ", with a new password")));
    return account.shown;
  }

  public synchronized Shown create(String name, Role role, String password) {
    if (all.containsKey(name)) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "the account \""
              + name
              + "\" exists already; choose another name, or change that account");
    }
    return put(name, role, password);
  }

  /** As {@link #put}, for one who saw it with the role {@code was}. */
  public synchronized void change(String name, Role was, Role role, @Nullable String password) {
    if (find(name).orElseThrow(() -> Refusal.noSuch("account", name)).role != was) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "someone else has changed the role of "
              + name
              + ", so nothing was done; look again and repeat your change");
    }
    put(name, role, password);
  }

  private static Account existing(@Nullable Account account, String field) {
    if (account == null) {
      throw new InvalidConfig(field, "is missing; a new account needs one");
    }
    return account;
  }

  private void requireRoomFor(String name) {
    if (stored.size() >= MAX_STORED) {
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

  public synchronized void delete(String name) {
    // A stored one that a declared one hides would come back when that goes.
    if (!stored.containsKey(name) && changeable(name) == null) {
      throw Refusal.noSuch("account", name);
    }
    table.remove(name);
    stored.remove(name);
    refresh();
  }

  /** Why an account cannot change its password here, if it cannot. */
  public Optional<String> passwordFixedBy(String name) {
    return switch (find(name).map(Shown::source).orElse(Source.API)) {
      case BUILT_IN ->
          Optional.of("PGQUIVER_ADMIN_PASSWORD sets the password; change it there and restart")
              .filter(reason -> fixedPassword);
      case CONFIGURATION -> Optional.of("the configuration sets the password; change it there");
      case API ->
          Optional.of("this login has no password here").filter(reason -> !all.containsKey(name));
    };
  }

  /** Ends the logins that were made with the old one. */
  public synchronized void changePassword(String name, String current, String password) {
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
      admin = saveAdmin(AdminPassword.checked(password));
      refresh();
    } else {
      put(name, null, password);
    }
  }
}
