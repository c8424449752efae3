/** What operators can do, shared by the REST API, the dashboard and the console. */
@NullMarked
package dev.pgquiver.admin.service;

import org.jspecify.annotations.NullMarked;
