package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import org.jspecify.annotations.Nullable;

/** What a batch that was answered early does to its session, at the appliance and at an edge. */
public sealed interface SessionChange {
  void applyTo(SessionEditor session);

  record Prepare(String name, Sql sql, int[] types) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.prepare(this);
    }
  }

  /** The client has been given these messages in reply to a Describe; none for a Parse alone. */
  record Vouch(String name, byte[] description) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.noteVouched(name, description);
    }
  }

  record Close(String name) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.close(name);
    }
  }

  record CloseAll() implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.closeNamedStatements();
    }
  }

  record Begin() implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.begin();
    }
  }

  record Savepoint(String name) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.savepoint(name);
    }
  }

  record Release(String name) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.release(name);
    }
  }

  record Assign(String setting, @Nullable String value) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.assign(setting, value);
    }
  }

  record Reset(String setting) implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.reset(setting);
    }
  }

  /** Only PostgreSQL knows the default of a custom setting, so each gets an {@link Assign}. */
  record ResetAll() implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.resetAll(name -> !SettingNames.isRoleOrUser(name) && !SettingNames.isCustom(name));
    }
  }

  record DiscardAll() implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.discardAll();
    }
  }

  record ForgetSequences() implements SessionChange {
    @Override
    public void applyTo(SessionEditor session) {
      session.forgetSequences();
    }
  }
}
