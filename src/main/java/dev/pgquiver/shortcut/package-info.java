/** The messages whose replies are known without a server. */
@NullMarked
package dev.pgquiver.shortcut;

import org.jspecify.annotations.NullMarked;
