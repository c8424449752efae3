/** Who may use the HTTP port: accounts, tokens and single sign-on. */
@NullMarked
package dev.pgquiver.admin.accounts;

import org.jspecify.annotations.NullMarked;
