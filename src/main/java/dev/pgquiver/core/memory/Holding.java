package dev.pgquiver.core.memory;

/** What a session holds memory for, and what its owner can do about that. */
public enum Holding {
  REQUESTS("requests that have not run", "send smaller statements, or fewer at once"),
  TEXT("the text of a statement that waits", "send smaller statements"),
  STATEMENTS("prepared statements and settings", "close the statements that it no longer needs"),
  NOTIFICATIONS("notifications that it has not read", "read them, and keep transactions short"),
  UNSENT("data that its receiver has not taken", "read results as they come"),
  UNREAD("data in its stream's window", "move less data at once");

  final String description;
  final String remedy;

  Holding(String description, String remedy) {
    this.description = description;
    this.remedy = remedy;
  }
}
