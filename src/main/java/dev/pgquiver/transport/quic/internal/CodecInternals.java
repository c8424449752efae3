package dev.pgquiver.transport.quic.internal;

import io.netty.handler.codec.quic.QuicChannel;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Finds what Netty's QUIC codec does not make public. The build pins the version that has it. */
final class CodecInternals {
  static final String CHANNEL = "QuicheQuicChannel";

  private CodecInternals() {}

  static MethodHandle method(String owner, String name, Class<?>... parameters) {
    try {
      Method method = codecClass(owner).getDeclaredMethod(name, parameters);
      method.setAccessible(true);
      return MethodHandles.lookup().unreflect(method);
    } catch (ReflectiveOperationException changed) {
      throw new LinkageError("this Netty lacks " + owner + "." + name, changed);
    }
  }

  static MethodHandle field(String owner, String name) {
    try {
      Field field = codecClass(owner).getDeclaredField(name);
      field.setAccessible(true);
      return MethodHandles.lookup().unreflectGetter(field);
    } catch (ReflectiveOperationException changed) {
      throw new LinkageError("this Netty lacks " + owner + "." + name, changed);
    }
  }

  private static Class<?> codecClass(String name) throws ClassNotFoundException {
    return Class.forName(QuicChannel.class.getPackageName() + "." + name);
  }

  /** Lets a call take this public type in the place of the codec's own. */
  static MethodHandle taking(Class<?> first, MethodHandle call) {
    return call.asType(call.type().changeParameterType(0, first));
  }

  /** None of these calls declares an exception. */
  static RuntimeException unchecked(Throwable failure) {
    if (failure instanceof Error error) {
      throw error;
    }
    return failure instanceof RuntimeException runtime
        ? runtime
        : new IllegalStateException(failure);
  }
}
