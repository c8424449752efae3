package dev.pgquiver.appliance.fleet;

/** Something that should be the same on every appliance, and that one can fetch from another. */
public interface Replicated {
  /** A short text that is equal where the thing is. It must not wait. */
  String mark();

  /** That appliance has another mark. Takes what it has, if that is newer. */
  void catchUp(String appliance, String theirMark);
}
