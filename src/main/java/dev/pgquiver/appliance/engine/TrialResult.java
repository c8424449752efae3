package dev.pgquiver.appliance.engine;

/** The outcome of one trial login to one backend. */
public record TrialResult(String backend, String user, boolean ok, String message) {}
