/** What the routes of all features share. */
@NullMarked
package dev.pgquiver.admin.web;

import org.jspecify.annotations.NullMarked;
