package dev.pgquiver.admin.store;

import dev.pgquiver.core.auth.Crypto;

/**
 * Which state of the configuration, accounts and tokens a store or an appliance has.
 *
 * @param store tells one store from another, and so one fleet from another
 * @param number rises with each change
 * @param revision that of the configuration
 * @param configuration a random text that is new whenever the configuration is
 * @param change the same for any change, since a store that has lost one gives its number again
 */
public record StoreVersion(
    String store, long number, long revision, String configuration, String change) {
  static StoreVersion first(String store, long revision) {
    return new StoreVersion(store, 0, revision, newStamp(), newStamp());
  }

  public static String newStamp() {
    return Crypto.token(9);
  }

  /** The version after this one, and after {@code seen} too. */
  StoreVersion next(StoreVersion seen, boolean configures) {
    return new StoreVersion(
        store,
        Math.max(number, seen.number) + 1,
        configures ? Math.max(revision, seen.revision) + 1 : revision,
        configures ? newStamp() : configuration,
        newStamp());
  }

  public boolean isAfter(StoreVersion other) {
    return store.equals(other.store) && number > other.number;
  }
}
