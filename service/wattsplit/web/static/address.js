// What is shown is in the address, after the #, so that links, reloads and Back all keep it.

export const address = () => new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));

export const hashOf = (parameters) =>
  `#${`${new URLSearchParams(parameters)}`.replaceAll("+", "%20")}`;

export const meterHash = (id) => hashOf({ meter: id });

const SETTLE_MS = 150; // browsers limit how often the history may be written
let isArriving = false;

/** The browser would scroll before a view has its rows, so the place is kept here. */
export function keepPlace() {
  let timer;
  const save = (link) => {
    clearTimeout(timer);
    if (!isArriving) history.replaceState({ top: scrollY, link }, "");
  };
  history.scrollRestoration = "manual";
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(() => save(history.state?.link), SETTLE_MS);
  });
  addEventListener("click", ({ target }) => save(target.closest("main a")?.hash), true);
  addEventListener("popstate", () => clearTimeout(timer));
}

/** Call it as a view is put up, and call what it gives once that view is drawn. */
export function returnToPlace() {
  const { top = 0, link } = history.state ?? {};
  isArriving = true;
  return () => {
    isArriving = false;
    const left = [...document.querySelectorAll("main a")].findLast(({ hash }) => hash === link);
    left?.focus({ preventScroll: true });
    if (top) scrollTo(0, top);
  };
}
