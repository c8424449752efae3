package dev.pgquiver.session;

import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.state.Settings;

/**
 * Who a client is.
 *
 * @param edge whether it comes through an edge
 * @param edgeAnswers whether that edge can answer more than BEGIN
 */
public record Identity(
    long id, CancelKey key, Settings startup, boolean edge, boolean edgeAnswers) {}
