package dev.pgquiver.admin.store;

import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.data.domain.Sort;
import org.springframework.data.jpa.domain.Specification;

/**
 * Copies one store into another that is empty, whichever databases they are, in one transaction.
 */
final class StoreCopy {
  private static final int ROWS_AT_ONCE = 200;

  /** These belong to the appliances that are running, or travel as files. */
  private static final Set<String> LEFT_OUT =
      Set.of(SettingRow.VERSION, SettingRow.CONTROLS, SettingRow.AUTHORITY);

  private final Store from;
  private final Store to;

  private StoreCopy(Store from, Store to) {
    this.from = from;
    this.to = to;
  }

  /** The copy gets an id of its own, and all that is encrypted gets its key. */
  static void copy(Store from, Store to, @Nullable AuthorityFiles authority) {
    StoreCopy copy = new StoreCopy(from, to);
    to.write(
        () -> {
          from.readAtOnce(copy::copyTables);
          if (authority != null) {
            to.putSetting(SettingRow.AUTHORITY, Store.json(authority));
          }
        });
  }

  private boolean copyTables() {
    copy(
        SettingRow.Repository.class,
        "name",
        row -> {
          row.content =
              row.name.equals(SettingRow.SESSION_IDS) ? row.content : resealed(row.content);
          return LEFT_OUT.contains(row.name);
        });
    copyAll(RevisionRow.Repository.class, "id", row -> {});
    copyAll(ConfigPartRow.Repository.class, "id", row -> row.document = resealed(row.document));
    copyAll(AccountRow.Repository.class, "name", row -> row.verifier = resealed(row.verifier));
    copyAll(TokenRow.Repository.class, "hash", row -> {});
    copyAll(TokenUseRow.Repository.class, "hash", row -> {});
    copyAll(LoginRow.Repository.class, "hash", row -> row.attributes = null);
    copyAll(EventRow.Repository.class, "id", row -> row.id = null);
    copyAll(ChartMinuteRow.Repository.class, "id", row -> {});
    return true;
  }

  private String resealed(String sealed) {
    return to.vault.seal(from.vault.open(sealed));
  }

  private <R> void copyAll(Class<? extends Rows<R, ?>> table, String key, Consumer<R> adapt) {
    copy(
        table,
        key,
        row -> {
          adapt.accept(row);
          return false;
        });
  }

  private <R> void copy(Class<? extends Rows<R, ?>> table, String key, Predicate<R> adaptOrSkip) {
    List<R> rows;
    long offset = 0;
    do {
      rows =
          from.rows(table)
              .findAll(
                  Specification.unrestricted(), Rows.window(offset, ROWS_AT_ONCE, Sort.by(key)))
              .getContent();
      offset += rows.size();
      from.entities().clear();
      rows.stream().filter(adaptOrSkip.negate()).forEach(to.entities()::persist);
      to.entities().flush();
      to.entities().clear();
    } while (rows.size() == ROWS_AT_ONCE);
  }
}
