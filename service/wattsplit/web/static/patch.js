// Redrawing in place. A node that is replaced loses a click, the focus and any selection in it.

import { el } from "./dom.js";

/** As `fill`, for children without listeners. Text that is selected is left as it is. */
export function patch(element, ...children) {
  patchChildren(element, el("div", {}, children));
  return element;
}

/** Like `fill`, but a child that stays is not moved, unless the order has changed. */
export function place(parent, children) {
  const focused = document.activeElement;
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

export function isSelected(node) {
  const selection = getSelection();
  return selection.type === "Range" && selection.getRangeAt(0).intersectsNode(node);
}

function patchChildren(old, fresh) {
  const nodes = [...fresh.childNodes];
  while (old.childNodes.length > nodes.length) old.lastChild.remove();
  nodes.forEach((node, i) => {
    if (old.childNodes[i]) patchNode(old.childNodes[i], node);
    else old.append(node);
  });
}

function patchNode(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old instanceof Text) return isSelected(old) || (old.data = fresh.data);
  for (const name of old.getAttributeNames()) fresh.hasAttribute(name) || old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (name === "style")
      old.style.cssText = value; // the content policy bars the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh);
}
