/** The PostgreSQL servers behind the pools: connections, health, budgets and catalogs. */
@NullMarked
package dev.pgquiver.appliance.backend;

import org.jspecify.annotations.NullMarked;
