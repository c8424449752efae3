package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.pool.PoolUser;
import dev.pgquiver.core.session.SessionMachine;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Pin;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads a session's machine for operators. */
record PooledSessionDetails(SessionMachine machine, PoolUser user, SessionRules rules)
    implements SessionDetails {
  @Override
  public LoginPool loginPool() {
    return user.loginPool();
  }

  @Override
  public Object reported() {
    return machine.state().reported();
  }

  @Override
  public @Nullable String applicationName() {
    return machine.state().reported().values().get(SettingNames.APPLICATION);
  }

  @Override
  public int toldPid() {
    return machine.state().toldPid();
  }

  @Override
  public boolean isCancelling() {
    return machine.isCancelling();
  }

  @Override
  public boolean isPinned() {
    return machine.state().isPinned();
  }

  @Override
  public List<String> pinnedBecause() {
    return machine.state().pins().stream().map(Pin::reason).toList();
  }

  @Override
  public int preparedStatementCount() {
    return machine.state().statements().size();
  }

  @Override
  public Map<String, String> settings() {
    return machine.state().settings().values();
  }

  @Override
  public boolean wasBound(String setting) {
    return machine.state().boundSettings().contains(setting);
  }

  @Override
  public Map<String, byte[]> statements(int limit) {
    return machine.state().statements().entrySet().stream()
        .limit(limit)
        .collect(Collectors.toMap(Map.Entry::getKey, named -> named.getValue().sql().text()));
  }

  @Override
  public Collection<String> channels() {
    return machine.state().channels();
  }

  @Override
  public Map<String, String> routing() {
    return machine.routing().choices();
  }

  @Override
  public boolean isLimited() {
    return rules.isInLine();
  }
}
