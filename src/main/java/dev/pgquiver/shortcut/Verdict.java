package dev.pgquiver.shortcut;

/** What can be done about a {@link Script}: answer it, or learn from a server's answer. */
public sealed interface Verdict permits Answer, Lesson {}
