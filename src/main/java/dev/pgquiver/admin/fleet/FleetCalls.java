package dev.pgquiver.admin.fleet;

import dev.pgquiver.admin.web.Silences;
import dev.pgquiver.appliance.fleet.Answers;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.core.config.Refusal;
import java.util.Arrays;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Asks appliances on behalf of an operator, whose reply then names those that were silent. */
public record FleetCalls(Fleet fleet) {
  /** Asks the appliance of this name or, without one, all of them. */
  public <Q, A> Answers<A> ask(Call<Q, A> call, Q question, @Nullable String only) {
    if (only == null || only.isEmpty()) {
      return noted(fleet.ask(call, question, name -> true));
    }
    Answers<A> answers = fleet.ask(call, question, only::equals);
    if (answers.byName().isEmpty() && answers.silent().isEmpty()) {
      throw Refusal.noSuch("appliance", only);
    }
    return noted(answers);
  }

  public <Q, A> Answers<A> askOthers(Call<Q, A> call, Q question) {
    return noted(fleet.askOthers(call, question));
  }

  /** All that the appliances list, one after another. */
  public <Q, A> Stream<A> gather(Call<Q, A[]> call, Q question, @Nullable String only) {
    return ask(call, question, only).stream().flatMap(Arrays::stream);
  }

  /** It is refused if that appliance is silent. */
  public <Q, A> A askOne(String name, Call<Q, A> call, Q question) {
    return ask(call, question, name).stream().findAny().orElseThrow(() -> silent(name));
  }

  static Refusal silent(String name) {
    return new Refusal(
        Refusal.Kind.UNAVAILABLE,
        "appliance " + name + " does not answer; see Appliances, and try again");
  }

  private static <A> Answers<A> noted(Answers<A> answers) {
    Silences.note(answers.silent());
    return answers;
  }
}
