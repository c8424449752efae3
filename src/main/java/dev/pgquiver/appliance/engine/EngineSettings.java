package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.config.SecretFiles;
import dev.pgquiver.transport.tls.ServerTls;
import java.util.List;

/**
 * What is fixed for the life of the process.
 *
 * @param secret kept in the data directory, so that edges can recognise a restart
 * @param hiddenKeys the same on all appliances of a fleet
 * @param trustedProxies the balancers whose TCP connections start with a PROXY header
 */
public record EngineSettings(
    String name,
    String host,
    int tcpPort,
    int quicPort,
    int threads,
    ServerTls.Source tls,
    byte[] secret,
    HiddenKeys hiddenKeys,
    Limits limits,
    long memoryBudget,
    List<AddressRange> trustedProxies,
    SecretFiles secretFiles) {}
