package dev.pgquiver.admin.store;

import dev.pgquiver.appliance.engine.Controls;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.appliance.fleet.Member;
import dev.pgquiver.transport.SetupException;
import jakarta.persistence.LockModeType;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** What only a fleet keeps in its store: its appliances, their authority and their controls. */
public final class MemberStore {
  /** The ids of so many appliances are all exact in JavaScript. */
  private static final int MAX_NUMBER = 9_000;

  /** {@code beats} rises for as long as the appliance runs and reaches the store. */
  public record Registration(Member member, long beats) {}

  private final Store store;

  public MemberStore(Store store) {
    this.store = store;
  }

  private ApplianceRow.Repository rows() {
    return store.rows(ApplianceRow.Repository.class);
  }

  private static Member memberOf(ApplianceRow row) {
    return Store.parse(row.document, Member.class);
  }

  public List<Registration> all() {
    return store.read(
        () ->
            rows().findAll().stream()
                .map(row -> new Registration(memberOf(row), row.beats))
                .toList());
  }

  /** Lists an appliance. It keeps its number unless that is 0 or another's, and else gets one. */
  public Member register(Member member) {
    return store.writeAndGet(
        () -> {
          lock();
          List<Member> others =
              rows().findAll().stream()
                  .map(MemberStore::memberOf)
                  .filter(other -> !other.name().equals(member.name()))
                  .toList();
          others.stream().filter(Member::left).forEach(gone -> rows().deleteById(gone.name()));
          if (others.stream().filter(other -> !other.left()).count() >= Fleet.MAX_MEMBERS) {
            throw new SetupException(
                "the fleet has "
                    + Fleet.MAX_MEMBERS
                    + " appliances, the limit; remove the silent ones under Appliances");
          }
          Set<Integer> taken = others.stream().map(Member::number).collect(Collectors.toSet());
          int last = store.setting(SettingRow.LAST_NUMBER, Integer.class).orElse(0);
          int number = member.number();
          while (number == 0 || taken.contains(number)) {
            last = last % MAX_NUMBER + 1;
            number = last;
          }
          store.putSetting(SettingRow.LAST_NUMBER, Store.json(Math.max(last, number)));
          ApplianceRow row = new ApplianceRow();
          row.name = member.name();
          row.document = Store.json(member.withNumber(number));
          rows().save(row);
          return member.withNumber(number);
        });
  }

  private void lock() {
    store.entities().find(SettingRow.class, SettingRow.VERSION, LockModeType.PESSIMISTIC_WRITE);
  }

  /** Returns false if the store does not list this appliance as it is. */
  public boolean beat(Member member) {
    return changeIf(member, member::equals, row -> row.beats++);
  }

  /** Notes that this run of an appliance has ended. */
  public void leave(Member member) {
    changeIf(
        member,
        listed -> listed.startedAt().equals(member.startedAt()),
        row -> row.document = Store.json(member.leaving()));
  }

  private boolean changeIf(Member member, Predicate<Member> fits, Consumer<ApplianceRow> change) {
    return store.writeAndGet(
        () -> {
          ApplianceRow row =
              store
                  .entities()
                  .find(ApplianceRow.class, member.name(), LockModeType.PESSIMISTIC_WRITE);
          boolean found = row != null && fits.test(memberOf(row));
          if (found) {
            change.accept(row);
          }
          return found;
        });
  }

  /** The fleet's authority, which is the first that an appliance has offered. */
  public AuthorityFiles authority(Supplier<AuthorityFiles> offer) {
    return store.settle(SettingRow.AUTHORITY, AuthorityFiles.class, offer);
  }

  public void addControls(Controls controls) {
    store.write(
        () -> {
          lock();
          Controls stored =
              store.setting(SettingRow.CONTROLS, Controls.class).orElse(Controls.NONE);
          store.putSetting(SettingRow.CONTROLS, Store.json(stored.merge(controls)));
        });
  }
}
