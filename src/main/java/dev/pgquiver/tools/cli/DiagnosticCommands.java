package dev.pgquiver.tools.cli;

import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.ObjectName;

/** What {@code jcmd} can ask of HotSpot, asked of this JVM. */
final class DiagnosticCommands {
  private DiagnosticCommands() {}

  /** It fails if the JVM has no such command. */
  static void run(String name, String... arguments) throws JMException {
    boolean bare = arguments.length == 0;
    ManagementFactory.getPlatformMBeanServer()
        .invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"),
            name,
            bare ? new Object[0] : new Object[] {arguments},
            bare ? new String[0] : new String[] {String[].class.getName()});
  }
}
