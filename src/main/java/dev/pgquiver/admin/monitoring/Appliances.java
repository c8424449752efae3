package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.fleet.StoreWatch;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.appliance.fleet.Member;
import dev.pgquiver.core.config.Refusal;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** The members of the fleet, and how each is doing. */
@Service
public class Appliances {
  public enum State {
    UP,
    SILENT
  }

  /** What an appliance is doing now. */
  public record Load(
      int sessions,
      int waiting,
      int busyServers,
      int idleServers,
      double queriesPerSecond,
      long memoryUsed,
      long memoryBudget,
      @Nullable String storeProblem) {}

  /**
   * A line of {@code GET /appliances}.
   *
   * @param revision that of the configuration in force there, as last heard; null if it never was
   * @param address at which the others call it; null for one that is alone
   * @param load null while it is silent or still starting
   */
  public record Shown(
      String name,
      String version,
      State state,
      @Nullable Long revision,
      @Nullable String address,
      Instant startedAt,
      @Nullable String problem,
      @Nullable Load load) {}

  record Answer(long revision, Load load) {}

  private static final Call<Boolean, Answer> LOAD =
      Call.of("load", Boolean.class, Answer.class).within(Duration.ofSeconds(3));

  private final Engine engine;
  private final SharedState state;
  private final History history;
  private final Diagnosis diagnosis;
  private final @Nullable StoreWatch watch;

  Appliances(
      Engine engine,
      SharedState state,
      History history,
      Diagnosis diagnosis,
      @Nullable StoreWatch watch) {
    this.engine = engine;
    this.state = state;
    this.history = history;
    this.diagnosis = diagnosis;
    this.watch = watch;
    engine.fleet().serve(LOAD, any -> own());
  }

  private Answer own() {
    dev.pgquiver.appliance.engine.Load now = engine.load();
    return new Answer(
        state.current().version().revision(),
        new Load(
            now.clients(),
            now.waiting(),
            now.busyServers(),
            now.idleServers(),
            history.latest().map(Sample::queriesPerSecond).orElse(0.0),
            engine.budget().used(),
            engine.budget().limit(),
            diagnosis.storeProblem().orElse(null)));
  }

  public List<Shown> list() {
    Map<String, Answer> answers = engine.fleet().ask(LOAD, true, name -> true).byName();
    return Stream.concat(
            Stream.of(new Fleet.Standing(engine.fleet().self(), null, Map.of())),
            engine.fleet().standings().stream())
        .map(standing -> show(standing, answers.get(standing.member().name())))
        .sorted(Comparator.comparing(Shown::name))
        .toList();
  }

  private Shown show(Fleet.Standing standing, @Nullable Answer answer) {
    Member member = standing.member();
    String silence = answer != null ? null : standing.silence();
    Optional<Long> heard =
        Optional.ofNullable(standing.marks().get(SharedState.NAME)).map(SharedState::revisionIn);
    return new Shown(
        member.name(),
        member.version(),
        silence == null ? State.UP : State.SILENT,
        Optional.ofNullable(answer).map(Answer::revision).or(() -> heard).orElse(null),
        watch == null ? null : member.address().toString(),
        member.startedAt(),
        silence,
        answer == null ? null : answer.load);
  }

  /** Takes one off the list that is silent, and will not be back. If it is, it joins again. */
  public void remove(String name) {
    Fleet.Standing gone =
        engine.fleet().standings().stream()
            .filter(other -> other.member().name().equals(name))
            .findAny()
            .orElse(null);
    if (gone == null && !name.equals(engine.settings().name())) {
      throw Refusal.noSuch("appliance", name);
    }
    if (gone == null || gone.silence() == null) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "appliance " + name + " is running; stop it, and it leaves by itself");
    }
    requireNonNull(watch).remove(gone.member());
  }
}
