package dev.pgquiver.admin.web;

import jakarta.servlet.http.HttpServletRequest;

/** Tells a page's own requests from those with which a person opens one. */
public final class PageRequests {
  private PageRequests() {}

  public static boolean isBackground(HttpServletRequest request) {
    return request.getHeader("X-Refresh") != null || request.getRequestURI().startsWith("/live/");
  }
}
