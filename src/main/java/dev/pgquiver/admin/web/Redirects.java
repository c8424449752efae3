package dev.pgquiver.admin.web;

import org.springframework.web.servlet.mvc.support.RedirectAttributes;

/** Ends an action by going to a page that says how it went. */
public final class Redirects {
  private Redirects() {}

  public static String done(RedirectAttributes flash, String message, String page) {
    if (Silences.warning().isPresent()) {
      return warn(flash, message, page);
    }
    flash.addFlashAttribute("done", message);
    return "redirect:" + page;
  }

  /**
   * For a message that stays true whatever happens next, such as "nothing was cancelled". Others go
   * from the page when its {@code data-state} changes.
   */
  public static RedirectAttributes ofThePast(RedirectAttributes flash) {
    return flash.addFlashAttribute("past", true);
  }

  /** For an action whose outcome is not what the operator will have hoped for. */
  public static String warn(RedirectAttributes flash, String message, String page) {
    flash.addFlashAttribute(
        "warning", message + Silences.warning().map(more -> " " + more).orElse(""));
    return "redirect:" + page;
  }
}
