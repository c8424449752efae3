package dev.pgquiver.core.state;

import com.github.benmanes.caffeine.cache.Interner;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Dialect;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;

/**
 * The parameters that a server has reported with ParameterStatus. Equal ones are the same object.
 */
public record Reported(Map<String, String> values, Dialect dialect) {
  private static final Interner<Reported> INTERNER = Interner.newWeakInterner();
  private static final int MAX_COUNT = 200;
  public static final Reported NONE = of(Map.of());

  public static Reported of(Map<String, String> values) {
    if (values.size() > MAX_COUNT) {
      throw PgException.protocol("the server reports over " + MAX_COUNT + " parameters");
    }
    return INTERNER.intern(
        new Reported(
            Map.copyOf(values),
            Dialect.of(values.get("standard_conforming_strings"), values.get("client_encoding"))));
  }

  public Reported with(String name, String value) {
    Map<String, String> changed = new HashMap<>(values);
    changed.put(name, value);
    return of(changed);
  }

  /** Visits the parameters that someone who knows only {@code before} must be told. */
  public void forEachChangeFrom(Reported before, BiConsumer<String, String> visitor) {
    values.forEach(
        (name, value) -> {
          if (!value.equals(before.values.get(name))) {
            visitor.accept(name, value);
          }
        });
  }

  public boolean isSuperuser() {
    return "on".equals(values.get("is_superuser"));
  }
}
