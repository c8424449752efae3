package dev.pgquiver.server;

import dev.pgquiver.pool.LoginPool;
import dev.pgquiver.sql.SettingNames;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads a {@link Session} for the operator's views. */
final class SessionReader implements SessionFacts {
  private final Session session;

  SessionReader(Session session) {
    this.session = session;
  }

  @Override
  public LoginPool loginPool() {
    return session.user.loginPool();
  }

  @Override
  public @Nullable String applicationName() {
    return session.carried.reported.values().get(SettingNames.APPLICATION);
  }

  @Override
  public boolean isCancelling() {
    return session.isCancelling();
  }

  @Override
  public boolean isPinned() {
    return !session.carried.pins.isEmpty();
  }

  @Override
  public List<String> pinnedBecause() {
    return session.carried.pins.stream().sorted().map(pin -> pin.reason).toList();
  }

  @Override
  public int preparedStatementCount() {
    return session.carried.statements().size();
  }

  @Override
  public Map<String, String> settings() {
    return session.carried.settings.values();
  }

  @Override
  public boolean wasBound(String setting) {
    return session.carried.boundSettings.contains(setting);
  }

  @Override
  public Map<String, byte[]> statements(int limit) {
    return session.carried.statements().entrySet().stream()
        .limit(limit)
        .collect(Collectors.toMap(Map.Entry::getKey, named -> named.getValue().sql.text()));
  }

  @Override
  public Collection<String> channels() {
    return session.listening.channels();
  }

  @Override
  public Map<String, String> routing() {
    return session.routing.choices();
  }
}
