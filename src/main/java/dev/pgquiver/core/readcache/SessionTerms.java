package dev.pgquiver.core.readcache;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.UtilityStatement;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A session's {@link Terms} at its edge: what the appliance has last told, and what the edge has
 * answered since. The edge does not know a setting's value, so the statement stands for it.
 */
public final class SessionTerms {
  /** No value holds this character. */
  private static final String BY_STATEMENT = "\0";

  private String defaults = "";
  private Map<String, String> settings = Map.of();

  /** What the open transaction has set. */
  private final Map<String, String> inBlock = new TreeMap<>();

  private boolean outlastsBlock;
  private boolean blockIsUnknown;
  private byte @Nullable [] digest;
  private Map<String, String> digested = Map.of();

  public boolean isKnown() {
    return !defaults.isEmpty() && !blockIsUnknown;
  }

  public void noteTold(Terms terms) {
    defaults = terms.defaults();
    settings = terms.settings();
    digest = null;
  }

  /** The edge has answered this statement. */
  public void noteAnswered(Sql sql, boolean inTransaction) {
    String text = BY_STATEMENT + new String(sql.text(), ISO_8859_1);
    for (UtilityStatement utility :
        requireNonNullElse(sql.utilities(), List.<UtilityStatement>of())) {
      switch (utility.kind()) {
        case SET, SET_CONFIG, RESET ->
            utility.names().forEach(name -> assign(name, text, inTransaction, utility.local()));
        case RESET_ALL -> resetAll(name -> !SettingNames.isRoleOrUser(name));
        case DISCARD_ALL -> resetAll(name -> true);
        case END -> noteEndedHere();
        default -> {}
      }
    }
    if (Terms.charsOf(settings) + Terms.charsOf(inBlock) > Terms.MAX_CHARS) {
      noteTold(Terms.NONE);
      inBlock.clear();
      blockIsUnknown = inTransaction;
    }
  }

  private void assign(String name, String text, boolean inTransaction, boolean local) {
    // A DateStyle such as "ISO" keeps half of the last value, but the whole is reported.
    if (inTransaction) {
      inBlock.put(name, text);
      outlastsBlock |= !local;
    } else {
      settings = with(settings, name, text);
      define(name);
    }
    digest = null;
  }

  private void define(String name) {
    if (SettingNames.isCustom(name)) {
      settings = with(settings, Terms.DEFINED + name, "");
    }
  }

  private static Map<String, String> with(Map<String, String> all, String name, String value) {
    Map<String, String> changed = new HashMap<>(all);
    changed.put(name, value);
    return changed;
  }

  private void resetAll(Predicate<String> concerned) {
    Map<String, String> kept = new HashMap<>(settings);
    kept.keySet()
        .removeIf(
            name ->
                concerned.test(name)
                    && !SettingNames.isCustom(name)
                    && !name.startsWith(Terms.DEFINED));
    kept.replaceAll(
        (name, value) ->
            SettingNames.isCustom(name) && !name.startsWith(Terms.DEFINED) ? BY_STATEMENT : value);
    settings = kept;
    digest = null;
  }

  private void noteEndedHere() {
    inBlock.keySet().forEach(this::define);
    if (outlastsBlock || blockIsUnknown) {
      noteTold(Terms.NONE);
    }
    noteEnded();
  }

  /** The transaction is over. If it has crossed, the appliance has told what it left. */
  public void noteEnded() {
    if (!inBlock.isEmpty()) {
      inBlock.clear();
      digest = null;
    }
    outlastsBlock = false;
    blockIsUnknown = false;
  }

  /** Equal for sessions to which every statement gives the same. */
  public byte[] digest(Map<String, String> startup, Map<String, String> reported) {
    if (digest == null || digested != reported) {
      ByteBuf all = Unpooled.buffer();
      Wire.writeBlob(all, defaults.getBytes(UTF_8));
      for (Map<String, String> part : List.of(startup, reported, settings, inBlock)) {
        all.writeInt(part.size());
        new TreeMap<>(part)
            .forEach(
                (name, value) -> {
                  Wire.writeBlob(all, name.getBytes(UTF_8));
                  Wire.writeBlob(all, value.getBytes(UTF_8));
                });
      }
      digest = Crypto.sha256(ByteBufUtil.getBytes(all));
      digested = reported;
    }
    return digest;
  }

  /** About how many bytes it keeps in memory, at most. */
  public int weight() {
    return 200 * (settings.size() + inBlock.size());
  }
}
