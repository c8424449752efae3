package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.pool.Pool;
import io.netty.channel.EventLoop;

/** Lets tests of the pool reach what the engine shows nobody else. */
public final class LivePools {
  private LivePools() {}

  public static Pool named(Engine engine, String name) {
    return engine.pools.named(name);
  }

  public static EventLoop firstLoop(Engine engine) {
    return engine.loops.get(0);
  }
}
