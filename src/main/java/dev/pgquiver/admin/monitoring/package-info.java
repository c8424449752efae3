/** Health, problems, metrics, usage and their recent history. */
@NullMarked
package dev.pgquiver.admin.monitoring;

import org.jspecify.annotations.NullMarked;
