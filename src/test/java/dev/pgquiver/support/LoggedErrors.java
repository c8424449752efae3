package dev.pgquiver.support;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Collects what is logged as an error: our own bugs, and Netty's reports of leaked buffers. */
public class LoggedErrors extends AppenderBase<ILoggingEvent> {
  private static final Queue<String> ERRORS = new ConcurrentLinkedQueue<>();

  @Override
  protected void append(ILoggingEvent event) {
    if (event.getLevel() == Level.ERROR) {
      ERRORS.add(event.getFormattedMessage());
    }
  }

  static List<String> take() {
    List<String> errors = List.copyOf(ERRORS);
    ERRORS.clear();
    return errors;
  }
}
