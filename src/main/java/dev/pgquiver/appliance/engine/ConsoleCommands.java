package dev.pgquiver.appliance.engine;

import dev.pgquiver.core.console.ConsoleResult;
import dev.pgquiver.core.protocol.PgException;

/** Runs one command of the console. It may block, and throws {@link PgException} to refuse. */
public interface ConsoleCommands {
  ConsoleResult run(String user, String address, String command);
}
