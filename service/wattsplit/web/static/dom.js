// Building elements. Strings always become text nodes, so a user's name can never be markup.

export function el(tag, { style, ...attributes } = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replace the children. Arrays are flattened, and `condition && child` may be used. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function card(id, title, tools, ...children) {
  const head = el("header", {}, el("h2", {}, title), el("div", { class: "tools" }, tools));
  return el("section", { id, class: "card", "aria-label": title }, head, children);
}

/** A card that opens on a click. */
export const fold = (id, title, ...children) =>
  el("details", { id, class: "card" }, el("summary", {}, el("h2", {}, title)), children);

/** Gives `draw(data, make)`, which refills the element only for new data. So the focus stays. */
export function drawer(element) {
  let drawn;
  return (data, make) => {
    if (JSON.stringify(data) !== drawn) fill(element, make());
    drawn = JSON.stringify(data);
  };
}

export const button = (text, onclick, attributes) =>
  el("button", { type: "button", onclick, ...attributes }, text);

/** What stands between backticks is shown as code. */
export const prose = (text) =>
  text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));

export const empty = (title, ...advice) =>
  el("div", { class: "empty" }, el("strong", {}, title), el("p", {}, prose(advice.join(" "))));

export const note = (...text) => el("p", { class: "note" }, text);

export const dot = (colour) => el("span", { class: "dot", style: { background: colour } });

export const bar = (share, colour) =>
  el(
    "span",
    { class: "bar" },
    el("span", { style: { width: `${100 * share}%`, background: colour } }),
  );

export const figure = (title, value, detail) =>
  el(
    "div",
    { class: "figure" },
    el("span", {}, title),
    el("b", {}, value),
    detail && el("small", {}, detail),
  );

/** `rows` are arrays of cells. The first `textColumns` align left, and the rest are numbers. */
export function table(headings, rows, textColumns = 1) {
  const line = (tag, cells) =>
    el(
      "tr",
      {},
      cells.map((cell, i) => el(tag, { class: i >= textColumns && "number" }, cell)),
    );
  return el(
    "table",
    {},
    el("thead", {}, line("th", headings)),
    el(
      "tbody",
      {},
      rows.map((cells) => line("td", cells)),
    ),
  );
}

/** A row of buttons, of which at most one is pressed. `options` are [text, value] pairs. */
export function choice(label, options, chosen, onChoose) {
  const buttons = options.map(([text, value]) =>
    button(text, () => {
      press(value);
      onChoose(value);
    }),
  );
  const press = (value) =>
    buttons.forEach((b, i) => b.setAttribute("aria-pressed", options[i][1] === value));
  press(chosen);
  return Object.assign(
    el("div", { class: "choice", role: "group", "aria-label": label }, buttons),
    { press },
  );
}
