/** A throwaway PostgreSQL with sample traffic. */
@NullMarked
package dev.pgquiver.cli.demo;

import org.jspecify.annotations.NullMarked;
