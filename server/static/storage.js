// Keeps the user's text in the tab's sessionStorage. docs/clients.md describes the format.

const VERSION = 1;
const SAVE_DELAY_MS = 250;

const unsaved = new Map(); // maps a record's name to the function that gives its fields
let timer = null;

// Gives a record's fields, which the caller must check. It gives none if the record is unreadable or of another version.
export function restore(name) {
  try {
    const record = JSON.parse(sessionStorage.getItem(`foretype.${name}`));
    return record?.version === VERSION ? record : {};
  } catch {
    return {};
  }
}

// Gives a function to call whenever the fields change. They are written shortly after, or when the page is left.
export function saver(name, fields) {
  return () => {
    unsaved.set(name, fields);
    timer ??= setTimeout(flush, SAVE_DELAY_MS);
  };
}

function flush() {
  clearTimeout(timer);
  timer = null;
  for (const [name, fields] of unsaved) {
    const record = JSON.stringify({ version: VERSION, ...fields() });
    try {
      sessionStorage.setItem(`foretype.${name}`, record);
      unsaved.delete(name);
    } catch {
      // The storage is full or turned off. The record stays in `unsaved`, and is tried again with the next change.
    }
  }
  document.getElementById("unsaved").hidden = !unsaved.size;
}

addEventListener("beforeunload", (event) => {
  flush();
  if (unsaved.size) event.preventDefault(); // The browser then asks before it leaves.
});
addEventListener("pagehide", flush);
document.addEventListener("visibilitychange", flush); // A phone may discard a hidden tab without any other event.
