// Finds, makes and writes to the page's elements.

export const byId = (id) => document.getElementById(id);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Writes only on a change, because a screen reader announces every write to a live region.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}
