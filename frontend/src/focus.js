// Keeps the keyboard's place in a page whose rows come and go.

/**
 * Focuses what may not be a tab stop, so that Tab goes on from there.
 * @param {Element} element
 */
function rest(element) {
  if (!(element instanceof HTMLElement)) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** @param {Element} row */
const linkOf = (row) => (row.matches("a[href]") ? row : row.querySelector("a[href]"));

/**
 * Notes where the focus is. The result puts it back or, if that element has gone, on the row that has taken its place.
 * @param {Element} within
 * @returns {() => void}
 */
export function holdFocus(within) {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement && within.contains(focused))) return () => {};
  /** @type {{parent: Element, child: Element, siblings: Element[]}[]} */
  const path = [];
  for (let child = focused; child !== within && child.parentElement; child = child.parentElement) {
    path.push({ parent: child.parentElement, child, siblings: [...child.parentElement.children] });
  }
  return () => {
    if (document.activeElement !== document.body) return;
    // A row that moves in its list loses the focus too.
    if (focused.isConnected) return focused.focus({ preventScroll: true });
    const gone = path.find(({ parent }) => parent.isConnected);
    if (!gone) return;
    const at = gone.siblings.indexOf(gone.child);
    const heir = [...gone.siblings.slice(at), ...gone.siblings.slice(0, at).reverse(), ...gone.parent.children].find(
      (each) => each.isConnected && each.nodeName === gone.child.nodeName,
    );
    // No button gets it, since Enter would then strike something that the reader has not chosen.
    rest((heir && focused.matches("a") && linkOf(heir)) || heir || gone.parent);
  };
}

/** For a button that removes its own row. */
export function holdFocusOverClicks() {
  document.addEventListener("click", () => setTimeout(holdFocus(document.body)), { capture: true });
}

/** A link back to a list names the row that the reader came from. */
export function focusNamedRow() {
  const row = document.getElementById(location.hash.slice(1));
  const link = row?.matches("tr") && linkOf(row);
  if (link) rest(link);
}
