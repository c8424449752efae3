/** The REST API. */
@NullMarked
package dev.pgquiver.admin.api;

import org.jspecify.annotations.NullMarked;
