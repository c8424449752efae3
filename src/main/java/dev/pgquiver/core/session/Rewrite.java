package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.state.Reported;
import io.netty.buffer.ByteBuf;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A Query's text with statements of the pooler's put into it.
 *
 * @param statements the position of each among all the statements
 * @param offsets where each starts in the new text, in characters
 * @param lengths how long each is
 */
record Rewrite(byte[] text, Set<Integer> statements, List<Integer> offsets, List<Integer> lengths) {
  /** Null if no step needs to be followed by anything. */
  static @Nullable Rewrite of(Sql sql, Reported reported, Function<Step, List<String>> followUps) {
    ByteArrayOutputStream text = new ByteArrayOutputStream(0);
    Set<Integer> statements = new HashSet<>();
    List<Integer> offsets = new ArrayList<>();
    List<Integer> lengths = new ArrayList<>();
    boolean utf8 = "UTF8".equals(reported.values().get("client_encoding"));
    int copied = 0;
    int characters = 0;
    for (Step step : sql.steps()) {
      for (String followUp : followUps.apply(step)) {
        characters += reported.dialect().characters(sql.text(), copied, step.end(), utf8);
        text.write(sql.text(), copied, step.end() - copied);
        text.writeBytes((";" + followUp).getBytes(US_ASCII));
        copied = step.end();
        statements.add(step.index() + statements.size() + 1);
        offsets.add(characters);
        lengths.add(1 + followUp.length());
        characters += 1 + followUp.length();
      }
    }
    if (statements.isEmpty()) {
      return null;
    }
    text.write(sql.text(), copied, sql.text().length - copied);
    return new Rewrite(text.toByteArray(), statements, offsets, lengths);
  }

  /** Writes an error or notice with its position as it is in the client's own text. */
  void writeWithOwnPosition(char type, ByteBuf fields, ByteBuf out) {
    int start = Wire.begin(out, type);
    for (String field = Wire.readName(fields); !field.isEmpty(); field = Wire.readName(fields)) {
      Wire.writeName(
          out,
          field.matches("P\\d{1,9}")
              ? "P" + ownPosition(Integer.parseInt(field.substring(1)))
              : field);
    }
    Wire.end(out.writeByte(0), start);
  }

  private int ownPosition(int position) {
    int own = position;
    for (int i = 0; i < offsets.size(); i++) {
      own -= Math.max(0, Math.min(lengths.get(i), position - 1 - offsets.get(i)));
    }
    return own;
  }
}
