/** The routes and pages of pools. */
@NullMarked
package dev.pgquiver.admin.pools;

import org.jspecify.annotations.NullMarked;
