// A CodeMirror extension that shows a suggestion as ghost text, at the cursor and among the characters that it replaces.

import { element } from "../dom.js";
import * as cm from "../vendor/codemirror.js";
import { insertions } from "./insertions.js";

const MARGIN_PX = 8;

class AddedText extends cm.WidgetType {
  constructor(text, className) {
    super();
    [this.text, this.className] = [text, className];
  }

  eq(other) {
    return other.text === this.text && other.className === this.className;
  }

  get lineBreaks() {
    return this.text.split("\n").length - 1;
  }

  toDOM() {
    return element("span", { className: this.className, textContent: this.text });
  }
}

// Draws text that is not in the document.
export function addedText(text, className, at) {
  return cm.Decoration.widget({ widget: new AddedText(text, className), side: 1 }).range(at);
}

const offer = cm.StateEffect.define();

// Keeps the ghost text in view when the editor changes size, as it does when a notice appears or its tab is opened.
const followSize = cm.ViewPlugin.define((view) => {
  const observer = new ResizeObserver(() => scrollToGhost(view));
  observer.observe(view.scrollDOM);
  return { destroy: () => observer.disconnect() };
});

// Holds the shown suggestion, or null. Typing the start of its text shortens it; any other edit or move clears it.
export const ghost = cm.StateField.define({
  create: () => null,
  update(shown, transaction) {
    const offered = transaction.effects.find((effect) => effect.is(offer));
    if (offered) return offered.value;
    if (!shown || !transaction.newSelection.main.empty) return null;
    if (transaction.isUserEvent("input")) return afterTyping(shown, transaction);
    return !transaction.docChanged && transaction.newSelection.main.head === shown.from ? shown : null;
  },
  provide: (field) => [
    followSize,
    cm.EditorView.decorations.from(field, (shown) =>
      cm.Decoration.set(shown?.changes.map(({ from, insert }) => addedText(insert, "ghost", from)) ?? []),
    ),
  ],
});

// Offers `text` in place of `replaced`, which must be what follows the cursor. Tells whether there is anything to show.
export function show(view, text, replaced) {
  const { head } = view.state.selection.main;
  const fits = view.state.sliceDoc(head, head + replaced.length) === replaced;
  const shown = fits ? suggestion(head, text, replaced) : null;
  view.dispatch({ effects: offer.of(shown) });
  // This scrolls the window too, for when the editor's lower edge is outside it.
  if (view.hasFocus) lastGhost(view)?.scrollIntoView({ block: "nearest" });
  scrollToGhost(view);
  return Boolean(shown);
}

export function hide(view) {
  view.dispatch({ effects: offer.of(null) });
}

export function accept(view) {
  const shown = view.state.field(ghost);
  if (!shown) return false;
  view.dispatch({
    changes: shown.changes,
    selection: { anchor: shown.from + shown.text.length },
    effects: offer.of(null),
    annotations: cm.isolateHistory.of("full"), // It is one undo step, apart from the typing before and after it.
    filter: false, // Otherwise CodeMirror would indent the last line again, and insert other text than was shown.
    scrollIntoView: true,
    userEvent: "input.complete",
  });
  return true;
}

// Describes `text` taking the place of the range `from` to `to`. Its changes only insert, so no text can be lost.
function suggestion(from, text, replaced) {
  const changes = insertions(text, replaced)?.map((piece) => ({ from: from + piece.offset, insert: piece.text }));
  return changes?.length ? { from, to: from + replaced.length, text, changes } : null;
}

// Gives what is left of a suggestion. A bracket that the editor closes by itself joins the text that is replaced.
function afterTyping({ from, to, text }, { changes, newDoc, newSelection }) {
  let isInside = true;
  changes.iterChangedRanges((start, end) => (isInside &&= from <= start && end <= to));
  const [head, end] = [newSelection.main.head, changes.mapPos(to, 1)];
  if (!isInside || head < from || head > end) return null;
  const typed = newDoc.sliceString(from, head);
  return text.startsWith(typed) ? suggestion(head, text.slice(typed.length), newDoc.sliceString(head, end)) : null;
}

function lastGhost(view) {
  return [...view.contentDOM.querySelectorAll(".ghost")].at(-1);
}

// Scrolls the editor as little as it takes to show all of the ghost text, or its start if it is too tall for that.
function scrollToGhost(view) {
  const first = view.contentDOM.querySelector(".ghost");
  if (!first) return;
  const frame = view.scrollDOM.getBoundingClientRect();
  const roomAbove = first.getBoundingClientRect().top - frame.top - MARGIN_PX;
  const hiddenBelow = lastGhost(view).getBoundingClientRect().bottom - frame.bottom + MARGIN_PX;
  view.scrollDOM.scrollTop += Math.min(roomAbove, Math.max(0, hiddenBelow));
}
