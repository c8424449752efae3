package dev.pgquiver.core.earlyreply;

/** What can be done about a {@link MessageBatch}: answer it, or learn from a server's answer. */
public sealed interface ReplyPlan permits EarlyReply, ReplyRecorder {}
