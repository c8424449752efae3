package dev.pgquiver.catalog;

/** How a statement uses a name. Each is a letter in the rows that {@link CatalogQueries} give. */
enum Use {
  /** Calls the function. */
  CALL,
  /** Reads the relation, or uses the type or operator. */
  MENTION,
  /** Changes the relation's rows. */
  WRITE;

  static Use of(String letter) {
    return values()["CMW".indexOf(letter)];
  }
}
