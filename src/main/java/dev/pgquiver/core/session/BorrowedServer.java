package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.state.ServerState;

/** A borrowed server connection, as a session sees it. */
public record BorrowedServer(
    ServerState state, Inbox in, Outlet out, int pid, String backend, int shard, boolean primary) {
  /** The longest message from a server that is read whole rather than passed on. */
  static final int MAX_READ = 4 << 20;

  PgException misbehaves(String how) {
    return PgException.protocol("backend \"" + backend + "\" " + how);
  }
}
