// A CodeMirror extension that shows a suggestion as ghost text at the cursor.

import { Decoration, EditorView, StateEffect, StateField, WidgetType } from "./codemirror.js";

class GhostText extends WidgetType {
  constructor(text) {
    super();
    this.text = text;
  }

  eq(other) {
    return other.text === this.text;
  }

  get lineBreaks() {
    return this.text.split("\n").length - 1;
  }

  toDOM() {
    return Object.assign(document.createElement("span"), { className: "ghost", textContent: this.text });
  }
}

export const offer = StateEffect.define();

// Holds the shown `{ at, text }`, or null. Typing the start of the text shortens it; any other edit or move clears it.
export const ghost = StateField.define({
  create: () => null,
  update(shown, change) {
    const offered = change.effects.find((effect) => effect.is(offer));
    if (offered) return offered.value;
    if (!shown) return null;
    const { head, empty } = change.newSelection.main;
    if (!change.docChanged) return empty && head === shown.at ? shown : null;
    const edits = [];
    change.changes.iterChanges((from, to, _, __, inserted) => edits.push({ from, to, typed: inserted.toString() }));
    const [{ from, to, typed }] = edits;
    const isAlong = edits.length === 1 && from === shown.at && to === from && empty && head === from + typed.length;
    const text = isAlong && shown.text.startsWith(typed) ? shown.text.slice(typed.length) : "";
    return text ? { at: head, text } : null;
  },
  provide: (field) =>
    EditorView.decorations.from(field, (shown) =>
      Decoration.set(shown ? [Decoration.widget({ widget: new GhostText(shown.text), side: 1 }).range(shown.at)] : []),
    ),
});

export function accept(view) {
  const shown = view.state.field(ghost);
  if (!shown) return false;
  view.dispatch({
    changes: { from: shown.at, insert: shown.text },
    selection: { anchor: shown.at + shown.text.length },
    scrollIntoView: true,
    userEvent: "input.complete",
  });
  return true;
}
