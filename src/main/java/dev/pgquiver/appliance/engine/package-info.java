/** The one door to the pooler: apply a configuration, take snapshots, give commands. */
@NullMarked
package dev.pgquiver.appliance.engine;

import org.jspecify.annotations.NullMarked;
