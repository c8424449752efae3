/** SCRAM and MD5, both sides. */
@NullMarked
package dev.pgquiver.core.auth;

import org.jspecify.annotations.NullMarked;
