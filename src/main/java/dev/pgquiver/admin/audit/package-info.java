/** The audit trail. */
@NullMarked
package dev.pgquiver.admin.audit;

import org.jspecify.annotations.NullMarked;
