package dev.pgquiver.client;

import io.netty.channel.Channel;
import org.jspecify.annotations.Nullable;

/**
 * A way to an appliance for one client.
 *
 * @param link null over TCP
 * @param ticket set if the channel is in early data, where a login must spend it
 */
record Route(Channel channel, Endpoint endpoint, @Nullable Link link, byte @Nullable [] ticket) {}
