/** Changes to the configuration, their history, imports and backups. */
@NullMarked
package dev.pgquiver.admin.configuration;

import org.jspecify.annotations.NullMarked;
