package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.sql.SettingNames;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Learns what a batch of SETs leads to. */
final class SettingRecorder implements ReplyRecorder {
  private final ReplyCache replyCache;
  private final ReplyCache.Key key;
  private final Set<String> assigned;
  private final int rowsDue;
  private final List<byte[]> rows = new ArrayList<>(0);
  private boolean spoilt;

  SettingRecorder(ReplyCache replyCache, ReplyCache.Key key, Set<String> assigned, int rowsDue) {
    this.replyCache = replyCache;
    this.key = key;
    this.assigned = assigned;
    this.rowsDue = rowsDue;
  }

  @Override
  public void observe(char type, ByteBuf body) {
    spoilt |= type == 'E' || type == 'N';
    if (type == 'D' && rows.size() < rowsDue) {
      rows.add(ByteBufUtil.getBytes(body));
    }
  }

  @Override
  public void finish(SessionView session, long now) {
    if (spoilt || rows.size() != rowsDue) {
      return;
    }
    Map<String, String> values = new HashMap<>();
    Map<String, String> reported = new HashMap<>();
    for (String name : assigned) {
      values.compute(name, (setting, none) -> session.valueOf(setting));
      session
          .reported()
          .forEach(
              (parameter, value) -> {
                if (SettingNames.reports(parameter, name)) {
                  reported.put(parameter, value);
                }
              });
    }
    replyCache.put(
        key, new ReplyCache.Outcome(Map.copyOf(values), Map.copyOf(reported), rows), now);
  }
}
