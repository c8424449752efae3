/** Configuration, revisions and credentials in H2. */
@NullMarked
package dev.pgquiver.admin.store;

import org.jspecify.annotations.NullMarked;
