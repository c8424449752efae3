package dev.pgquiver.tools.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** JMH benchmarks of the framer and the lexer. docs/performance.md has the command. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class HotPathBenchmark {
  private final byte[] text =
      "SELECT o.id, sum(l.price) FROM orders o JOIN lines l ON l.order_id = o.id WHERE o.customer = $1 AND o.note <> 'it''s' GROUP BY 1"
          .getBytes(UTF_8);
  private final ByteBuf query = Unpooled.directBuffer().writeBytes(text);
  private final ByteBuf rows = Unpooled.directBuffer();
  private final SqlCache cache = new SqlCache();
  private final Inbox in = new Inbox();

  public HotPathBenchmark() {
    for (int row = 0; row < 100; row++) {
      ServerMessages.dataRow(rows, List.of(row, "some text"));
    }
  }

  @Benchmark
  public int frameHundredRows() {
    in.add(rows.retain().readerIndex(0));
    int count = 0;
    for (; in.next(); count++) {
      in.pass(Inbox.Sink.DISCARD);
    }
    in.trim();
    return count;
  }

  @Benchmark
  public Sql lexANewQuery() {
    return Analyzer.analyze(text, Dialect.STANDARD);
  }

  @Benchmark
  public Sql lookUpARepeatedQuery() {
    return cache.get(query, 0, text.length, Dialect.STANDARD);
  }
}
