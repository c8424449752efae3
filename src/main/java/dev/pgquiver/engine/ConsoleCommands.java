package dev.pgquiver.engine;

import dev.pgquiver.protocol.PgException;

/** Runs one command of the console. It may block, and throws {@link PgException} to refuse. */
public interface ConsoleCommands {
  ConsoleResult run(String user, String address, String command);
}
