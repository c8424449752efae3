/** Who may use the HTTP port. */
@NullMarked
package dev.pgquiver.admin.security;

import org.jspecify.annotations.NullMarked;
