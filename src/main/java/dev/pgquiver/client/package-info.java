/** The JDBC socket factory: an edge inside the application. */
@NullMarked
package dev.pgquiver.client;

import org.jspecify.annotations.NullMarked;
