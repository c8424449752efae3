package dev.pgquiver.admin.fleet;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.appliance.fleet.Member;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** Finds a session on whichever appliance has it. */
@Component
public class SessionLocator {
  private static final Call<Long, SessionSnapshot.Summary[]> SUMMARY =
      Call.of("session", Long.class, SessionSnapshot.Summary[].class);

  private static final Call<Boolean, Integer> COUNT =
      Call.of("session-count", Boolean.class, Integer.class);

  private final Engine engine;
  private final FleetCalls calls;

  public SessionLocator(Engine engine) {
    this.engine = engine;
    this.calls = new FleetCalls(engine.fleet());
    engine.fleet().serve(COUNT, any -> engine.sessionCount());
    engine
        .fleet()
        .serve(SUMMARY, id -> engine.summary(id).stream().toArray(SessionSnapshot.Summary[]::new));
  }

  /** Empty if it has ended, or its appliance is silent. */
  public Optional<SessionSnapshot.Summary> find(long id) {
    return engine
        .summary(id)
        .or(() -> ownerOf(id).flatMap(owner -> calls.gather(SUMMARY, id, owner).findAny()));
  }

  public int count() {
    return calls.ask(COUNT, true, null).stream().mapToInt(Integer::intValue).sum();
  }

  /** Empty if it has ended. It is refused if its appliance is silent. */
  public Optional<String> poolOf(long id) {
    return engine
        .poolOfSession(id)
        .or(
            () ->
                ownerOf(id)
                    .flatMap(owner -> Stream.of(calls.askOne(owner, SUMMARY, id)).findAny())
                    .map(SessionSnapshot.Summary::pool));
  }

  /** The appliance that has the session if any does. */
  public String applianceOf(long id) {
    return ownerOf(id).orElse(engine.settings().name());
  }

  private Optional<String> ownerOf(long id) {
    return engine.fleet().standings().stream()
        .map(Fleet.Standing::member)
        .filter(member -> member.hasId(id))
        .map(Member::name)
        .findAny();
  }

  /** False if no session can have had this id. */
  public boolean mayHaveExisted(long id) {
    return id > 0
        && (id <= engine.lastSessionId()
            || engine.fleet().everKnown().stream().anyMatch(member -> member.hasId(id)));
  }
}
