// The flat price that stands in for a tariff. The browser remembers it.

import { el } from "./dom.js";

const PRICE = "wattsplit.price";

/** With a point or a comma. Anything else, a minus sign too, is no price. */
const parse = (text) => (/^(\d+[.,]?\d*|[.,]\d+)$/.test(text) ? +text.replace(",", ".") : null);

/** For a request: null leaves it to the tariff. */
export const flatPrice = ({ tariff }) =>
  tariff.price == null ? parse(localStorage.getItem(PRICE) ?? "") : null;

export function priceBox(onChange) {
  const refusal = el("small", { class: "unsure", role: "status" });
  const check = () => {
    const text = input.value.trim();
    refusal.textContent = text && parse(text) == null ? "Type a price such as 0.30" : "";
    return text;
  };
  const input = el("input", {
    class: "price",
    inputmode: "decimal",
    maxlength: 12,
    value: localStorage.getItem(PRICE),
    placeholder: "Price per kWh",
    "aria-label": "Price per kWh",
    oninput: () => {
      localStorage.setItem(PRICE, check());
      onChange();
    },
  });
  check();
  return el("div", { class: "tools" }, refusal, input);
}
