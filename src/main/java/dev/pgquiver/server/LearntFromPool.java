package dev.pgquiver.server;

import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.PoolUser;
import dev.pgquiver.session.PoolKnowledge;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Settings;
import dev.pgquiver.state.StatementCache;
import org.jspecify.annotations.Nullable;

/** What one session can learn from its pool, and teach it. */
record LearntFromPool(Pool pool, PoolUser user, Settings startup) implements PoolKnowledge {
  /** The parameters to greet the client with, if a server has reported them for such a login. */
  @Nullable Reported greeting() {
    Reported known = user.loginPool().greeting(greetingKey());
    String name = plainApplicationName();
    return known == null || name == null ? known : known.with(SettingNames.APPLICATION, name);
  }

  @Override
  public void noteGreeting(Reported greeting) {
    user.loginPool().rememberGreeting(greetingKey(), greeting);
  }

  /** Names differ from client to client, and a plain one is reported as it is. */
  private Settings greetingKey() {
    return plainApplicationName() == null ? startup : startup.without(SettingNames.APPLICATION);
  }

  private @Nullable String plainApplicationName() {
    String name = startup.values().getOrDefault(SettingNames.APPLICATION, "");
    return SettingNames.isPlainApplicationName(name) ? name : null;
  }

  @Override
  public void noteOtherDefaults() {
    user.loginPool().forgetGreetings();
  }

  @Override
  public boolean isExhausted() {
    return user.loginPool().isExhausted();
  }

  @Override
  public boolean knows(StatementCache.Key statement) {
    return user.loginPool().knows(statement);
  }

  @Override
  public void notePrepared(StatementCache.Key statement, boolean accepted) {
    user.loginPool().notePrepared(statement, accepted);
  }

  @Override
  public boolean suspects(String function) {
    return pool.functions.needsInspection(function);
  }

  @Override
  public void noteCall(String function, boolean leftState) {
    pool.functions.record(function, leftState);
  }

  @Override
  public void noteRedefined(String function) {
    pool.functions.distrust(function);
  }

  @Override
  public boolean readsSequences() {
    return pool.readsSequences;
  }

  @Override
  public void noteReadsSequences() {
    pool.readsSequences = true;
  }
}
