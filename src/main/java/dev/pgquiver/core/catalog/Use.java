package dev.pgquiver.core.catalog;

/** How a statement uses a name. Each is a letter in the rows that {@link CatalogQueries} give. */
enum Use {
  /** Calls the function. */
  CALL,
  /** Reads the relation, or uses the type or operator. */
  MENTION,
  /** Changes the relation's rows. */
  WRITE;

  /** One number for this use of a name. */
  long key(long name) {
    return name << 2 | ordinal();
  }

  static Use ofKey(long key) {
    return values()[(int) (key & 3)];
  }

  /** The key of another use of the same name. */
  long insteadOf(long key) {
    return key & ~3L | ordinal();
  }

  static Use of(String letter) {
    return values()["CMW".indexOf(letter)];
  }
}
