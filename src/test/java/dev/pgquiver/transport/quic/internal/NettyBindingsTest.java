package dev.pgquiver.transport.quic.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Field;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** An upgrade of Netty that moves or retypes one of its private members must fail here. */
class NettyBindingsTest {
  @Test
  void everyPrivateMemberExistsWithTheTypesThatItsCallerUses() throws Exception {
    Map<String, String> types = new TreeMap<>();
    for (Class<?> owner : List.of(Quiche.class, QuicInternals.class)) {
      for (Field field : owner.getDeclaredFields()) {
        if (field.getType() == MethodHandle.class) {
          field.setAccessible(true);
          types.put(
              owner.getSimpleName() + "." + field.getName(),
              ((MethodHandle) field.get(null)).type().toString());
        }
      }
    }

    assertThat(types.entrySet().stream().map(Object::toString))
        .containsExactly(
            "QuicInternals.ADDRESS=(ByteBuffer)long",
            "QuicInternals.IDS=(QuicChannel)Set",
            "QuicInternals.MAKE_PACKET=(long,ByteBuffer,int,ByteBuffer)int",
            "QuicInternals.POINTER=(QuicheQuicConnection)long",
            "QuicInternals.RECEIVERS=(QuicheQuicCodec)Queue",
            "QuicInternals.RECIPIENT=(ByteBuffer)InetSocketAddress",
            "QuicInternals.SEND=(QuicChannel)void",
            "QuicInternals.SEND_QUANTUM=(long)int",
            "QuicInternals.STATE=(QuicChannel)QuicheQuicConnection",
            "Quiche.ADDRESS=(ByteBuf)long",
            "Quiche.FREE=(long)void",
            "Quiche.NEXT=(long,long[])int",
            "Quiche.READ=(long,long,long,int,long,long)int",
            "Quiche.READABLE=(long)long",
            "Quiche.WRITE=(long,long,long,int,boolean)int");
    assertThat(Quiche.DONE).isEqualTo(-1);
  }
}
