package dev.pgquiver.admin.web;

import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.ui.Model;
import org.springframework.web.servlet.support.ServletUriComponentsBuilder;
import org.springframework.web.util.UriComponents;

/** A part of a list, with links to its neighbours where there are any. */
public record Pager(
    int first, int last, int total, @Nullable String previous, @Nullable String next) {
  /**
   * Puts the part at this offset into the model, as items and pager. A list may have shrunk, so
   * past its end that is the last part.
   */
  public static <T> List<T> show(
      @Nullable Integer offset, int size, Function<Page.Window, Page<T>> fetch, Model model) {
    int from = new Page.Window(offset, size).from();
    Page<T> page = fetch.apply(new Page.Window(from, size));
    if (from > 0 && from >= page.total()) {
      from = Math.max(0, page.total() - 1) / size * size;
      page = fetch.apply(new Page.Window(from, size));
    }
    int last = Math.min(page.total(), from + size);
    model
        .addAttribute("items", page.items())
        .addAttribute(
            "pager",
            new Pager(
                Math.min(last, from + 1),
                last,
                page.total(),
                from == 0 ? null : link("offset", Math.max(0, from - size)),
                last >= page.total() ? null : link("offset", last)));
    return page.items();
  }

  /** This page's address with one parameter changed. */
  public static String link(String parameter, Object value) {
    UriComponents address =
        ServletUriComponentsBuilder.fromCurrentRequest()
            .replaceQueryParam("offset")
            .replaceQueryParam(parameter, value)
            .build();
    return address.getPath() + "?" + address.getQuery();
  }
}
