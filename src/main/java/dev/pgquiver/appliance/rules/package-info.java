/** The rules in force, which deny or limit what matches them. */
@NullMarked
package dev.pgquiver.appliance.rules;

import org.jspecify.annotations.NullMarked;
