/** The dashboard. */
@NullMarked
package dev.pgquiver.admin.web;

import org.jspecify.annotations.NullMarked;
