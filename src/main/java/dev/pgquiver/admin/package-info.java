/** The Spring application around the engine. */
@NullMarked
package dev.pgquiver.admin;

import org.jspecify.annotations.NullMarked;
