package dev.pgquiver.edge;

import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.transport.Faults;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import java.util.List;

/**
 * Lets an application start TLS with the edge, by asking or directly, and then leaves the pipeline.
 */
final class TlsOffer extends ByteToMessageDecoder {
  private static final int TLS_HANDSHAKE = 0x16;
  private static final int REQUEST_BYTES = 8;

  private static final int MAX_HELLO_BYTES = 64 * 1024;

  private final OwnCertificate certificate;
  private final boolean required;
  private boolean declinedGss;
  private boolean starting;

  TlsOffer(OwnCertificate certificate, boolean required) {
    this.certificate = certificate;
    this.required = required;
  }

  @Override
  protected void decode(ChannelHandlerContext ctx, ByteBuf in, List<Object> out) {
    if (starting) {
      if (in.readableBytes() > MAX_HELLO_BYTES) {
        ctx.close();
      }
      return;
    }
    if (in.getByte(in.readerIndex()) == TLS_HANDSHAKE) {
      start(ctx, false);
      return;
    }
    int length = in.readableBytes() < Integer.BYTES ? REQUEST_BYTES : in.getInt(in.readerIndex());
    if (length >= REQUEST_BYTES && in.readableBytes() < REQUEST_BYTES) {
      return;
    }
    int code = length < REQUEST_BYTES ? 0 : in.getInt(in.readerIndex() + Integer.BYTES);
    if (code == Opening.SSL && length == REQUEST_BYTES) {
      if (in.skipBytes(REQUEST_BYTES).isReadable()) {
        refuse(
            ctx,
            in,
            PgError.fatal(
                PgError.PROTOCOL_VIOLATION, "received unencrypted data after the SSL request"));
        return;
      }
      start(ctx, true);
    } else if (code == Opening.GSS && length == REQUEST_BYTES && !declinedGss) {
      declinedGss = true;
      in.skipBytes(REQUEST_BYTES);
      ctx.writeAndFlush(ctx.alloc().ioBuffer().writeByte('N'));
    } else if (required && code != Opening.CANCEL) {
      // Most drivers send their cancels in the clear, whatever their sslmode.
      refuse(
          ctx,
          in,
          PgError.fatal(
              PgError.NOT_AUTHORIZED, "this edge requires TLS; connect with sslmode=require"));
    } else {
      ctx.pipeline().remove(this);
    }
  }

  /** What arrives until the certificate is there goes to the TLS handler, never past it. */
  private void start(ChannelHandlerContext ctx, boolean asked) {
    starting = true;
    certificate
        .get()
        .whenCompleteAsync(
            (tls, failure) -> {
              if (failure != null) {
                Faults.log(failure);
                ctx.close();
              } else if (!ctx.isRemoved()) {
                if (asked) {
                  ctx.writeAndFlush(ctx.alloc().ioBuffer().writeByte('S'));
                }
                ctx.pipeline().replace(this, null, tls.newTcpHandler(ctx.alloc()));
              }
            },
            ctx.executor());
  }

  private static void refuse(ChannelHandlerContext ctx, ByteBuf in, PgError error) {
    in.skipBytes(in.readableBytes());
    ByteBuf reply = ctx.alloc().ioBuffer();
    error.write(reply);
    ctx.writeAndFlush(reply).addListener(ChannelFutureListener.CLOSE);
  }
}
