// Finds, makes and writes to the page's elements.

export const byId = (id) => document.getElementById(id);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Writes only on a change, because a screen reader announces every write to a live region.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Like setText, but what is between backticks is shown as code. Nothing in the text is read as HTML.
export function setMessage(target, text) {
  if (target.dataset.message === text) return;
  target.dataset.message = text;
  const pieces = text.split(/`([^`\n]+)`/);
  target.replaceChildren(
    ...pieces.map((piece, index) => (index % 2 ? element("code", { textContent: piece }) : piece)).filter(Boolean),
  );
}

export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;
