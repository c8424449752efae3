package dev.pgquiver.core.readcache;

/** What becomes of a read that the cache has been asked for. */
public sealed interface Lookup {
  Miss MISS = new Miss();

  /**
   * @param reply all but the ReadyForQuery
   * @param suspends whether it leaves rows in its portal, which a transaction could ask for
   */
  record Hit(byte[] reply, boolean suspends) implements Lookup {}

  /** Ask again when the latch opens, or at this time. */
  record Wait(Latch latch, long until) implements Lookup {}

  record Miss() implements Lookup {}
}
