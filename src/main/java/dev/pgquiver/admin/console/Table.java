package dev.pgquiver.admin.console;

import dev.pgquiver.appliance.engine.ConsoleResult;
import dev.pgquiver.core.protocol.ServerMessages.Column;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Builds the rows of a console view. */
final class Table {
  private final List<Column> columns;
  private final List<List<@Nullable Object>> rows = new ArrayList<>();

  /** Column names, with {@code :i} after an integer and {@code :n} after a numeric. */
  Table(String names) {
    columns =
        Arrays.stream(names.strip().split("\\s+"))
            .map(
                name ->
                    new Column(
                        name.split(":", 2)[0],
                        name.endsWith(":i")
                            ? Column.INT4
                            : name.endsWith(":n") ? Column.NUMERIC : Column.TEXT))
            .toList();
  }

  Table add(@Nullable Object... values) {
    if (values.length != columns.size()) {
      throw new IllegalArgumentException(
          values.length + " values for " + columns.size() + " columns");
    }
    rows.add(Arrays.asList(values));
    return this;
  }

  ConsoleResult result() {
    return new ConsoleResult("SHOW", columns, rows, null);
  }
}
