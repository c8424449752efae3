package dev.pgquiver.client;

import dev.pgquiver.shortcut.Facts;
import dev.pgquiver.shortcut.Rehearsal;
import dev.pgquiver.shortcut.Script;
import dev.pgquiver.sql.SqlCache;
import io.netty.buffer.ByteBuf;

/** Lets tests of other packages put bytes through the rules as an edge would. */
public final class EdgeRules {
  private EdgeRules() {}

  public static void rehearse(ByteBuf messages, SqlCache cache) {
    SessionMirror session = new SessionMirror();
    session.leased = true;
    Script script = Script.read(messages, cache, session);
    if (script != null) {
      Rehearsal.of(script, session, new Facts(), 0);
    }
  }
}
