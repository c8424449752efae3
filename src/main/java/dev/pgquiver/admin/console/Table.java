package dev.pgquiver.admin.console;

import dev.pgquiver.core.console.ConsoleResult;
import dev.pgquiver.core.protocol.ServerMessages.Column;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Builds the rows of a console view. */
final class Table {
  private final List<Column> columns;
  private final List<List<@Nullable Object>> rows = new ArrayList<>();

  /**
   * Column names, with {@code :i} after an integer, {@code :l} after a bigint and {@code :n} after
   * a numeric.
   */
  Table(String names) {
    columns = Arrays.stream(names.strip().split("\\s+")).map(Table::column).toList();
  }

  private static Column column(String name) {
    String[] parts = name.split(":", 2);
    return new Column(
        parts[0],
        switch (parts.length == 1 ? "" : parts[1]) {
          case "i" -> Column.INT4;
          case "l" -> Column.INT8;
          case "n" -> Column.NUMERIC;
          default -> Column.TEXT;
        });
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
