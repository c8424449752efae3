package dev.pgquiver.admin.fleet;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.appliance.engine.Controls;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Replicated;
import dev.pgquiver.core.auth.Crypto;
import java.util.HexFormat;

/**
 * Keeps the pauses, drains and disables the same on all appliances, and across restarts. They go
 * from appliance to appliance, because they are needed most while the store's server is switched.
 */
public final class SharedControls implements Replicated {
  private static final String NAME = "controls";
  private static final Call<Controls, Controls> EXCHANGE =
      Call.of("controls", Controls.class, Controls.class);

  private record Marked(Controls controls, String mark) {}

  private final Engine engine;
  private final LocalCopy copy;
  private Controls written;
  private volatile Marked marked = new Marked(Controls.NONE, "");

  /** Puts those of the last run in force. */
  public SharedControls(Engine engine, LocalCopy copy) {
    this.engine = engine;
    this.copy = copy;
    this.written = copy.read(NAME, Controls.class).orElse(Controls.NONE);
    engine.controls().merge(written);
    engine.fleet().replicate(NAME, this);
    engine.fleet().serve(EXCHANGE, this::merge);
  }

  /** Returns all that are in force afterwards. */
  public Controls merge(Controls others) {
    engine.controls().merge(others);
    return keep();
  }

  /** Writes those in force to the data directory, and returns them. */
  public synchronized Controls keep() {
    Controls now = engine.controls().current();
    if (!now.equals(written) && copy.write(NAME, now)) {
      written = now;
    }
    return now;
  }

  /** Returns once every appliance that answers has all that this one has. */
  void spread() {
    new FleetCalls(engine.fleet()).askOthers(EXCHANGE, keep()).stream().forEach(this::merge);
  }

  @Override
  public String mark() {
    Controls now = engine.controls().current();
    Marked last = marked;
    if (!last.controls.equals(now)) {
      last =
          new Marked(now, HexFormat.of().formatHex(Crypto.sha256(now.toString().getBytes(UTF_8))));
      marked = last;
    }
    return last.mark;
  }

  @Override
  public void catchUp(String appliance, String theirMark) {
    engine.fleet().askOne(appliance, EXCHANGE, engine.controls().current()).ifPresent(this::merge);
  }
}
