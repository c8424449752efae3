package dev.pgquiver.core.console;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.ServerMessages.Column;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RowFormatsTest {
  /** The bytes are those of PostgreSQL's numeric_send and int8send. */
  @ParameterizedTest
  @CsvSource({
    "1700,0,0000000000000000",
    "1700,10000,00010001000000000001",
    "1700,100000007,0003000200000000000100000007",
    "1700,-12345,000200014000000000010929",
    "20,2000000000001,000001d1a94a2001"
  })
  void aBinaryValueIsAsPostgresSendsIt(int type, long value, String hex) {
    ByteBuf out = Unpooled.buffer();
    RowFormats.read(Unpooled.copyShort(1, 1))
        .writeRow(List.of(new Column("value", type)), List.of(value), out);
    assertThat(ByteBufUtil.hexDump(out.skipBytes(11))).isEqualTo(hex);
  }
}
