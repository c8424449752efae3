/** Health, metrics and their recent history. */
@NullMarked
package dev.pgquiver.admin.metrics;

import org.jspecify.annotations.NullMarked;
