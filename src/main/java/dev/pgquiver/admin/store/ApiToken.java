package dev.pgquiver.admin.store;

import java.time.Instant;

/** An API token, less its secret. */
public record ApiToken(String id, String name, boolean readOnly, Instant madeAt) {}
