package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.state.Settings;

/**
 * Who a client is.
 *
 * @param edge whether it comes through an edge
 */
public record SessionLogin(long id, CancelKey key, Settings startup, boolean edge) {}
