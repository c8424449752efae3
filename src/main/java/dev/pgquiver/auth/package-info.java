/** SCRAM and MD5, both sides. */
@NullMarked
package dev.pgquiver.auth;

import org.jspecify.annotations.NullMarked;
