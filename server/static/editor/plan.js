// A CodeMirror extension that holds a plan of edits, draws its next place, and carries it out.

import { isTouchScreen } from "../dom.js";
import { Decoration, EditorView, isolateHistory, StateEffect, StateField } from "../vendor/codemirror.js";
import { noted } from "./edit-steps.js";
import { addedText } from "./ghost.js";

const planned = StateEffect.define();
const removed = Decoration.mark({ class: "removed" });

// Holds the plan, or null. Its `remaining` places are changes of the current text, and are none once it is done.
// Its `landing` is where it last put the cursor.
export const plan = StateField.define({
  create: () => null,
  update(shown, { effects, docChanged, selection }) {
    const news = effects.find((effect) => effect.is(planned));
    if (news) return news.value;
    return docChanged || (selection && !shown?.remaining.length) ? null : shown;
  },
  provide: (field) =>
    EditorView.decorations.from(field, (shown) => {
      const place = shown?.remaining[0];
      if (!place) return Decoration.none;
      const added = addedText(place.insert, "inserted", place.to);
      return Decoration.set(place.from < place.to ? [removed.range(place.from, place.to), added] : [added]);
    }),
});

export function showPlan(view, found) {
  view.dispatch({ effects: found ? [planned.of(found), noted.of({ kind: "offer" })] : planned.of(null) });
}

// Tab indents a selection. It also indents in a line's indentation, unless the plan has put the cursor there.
export function meansIndent(state) {
  const { head, empty } = state.selection.main;
  return !empty || (head !== state.field(plan)?.landing && !state.sliceDoc(state.doc.lineAt(head).from, head).trim());
}

// Says what the keys will do, or nothing if Tab is not the plan's. A touch screen has buttons in their place.
export function hint(state) {
  const shown = state.field(plan);
  if (!shown || (meansIndent(state) && !isTouchScreen())) return "";
  const { number, remaining } = shown;
  if (!remaining.length) return "Done";
  const count = `${number} of ${number + remaining.length - 1}`;
  const line = isAt(state, remaining[0]) ? null : state.doc.lineAt(remaining[0].from).number;
  if (isTouchScreen()) return `${count} · Accept ${line ? `goes to line ${line}` : "makes this change"}`;
  return `${count} · Tab ${line ? `to line ${line}` : "accepts"} · Shift+Tab all · Esc skip · Shift+Esc stop`;
}

function isAt({ doc, selection }, place) {
  const line = doc.lineAt(selection.main.head);
  return place.from <= line.to && line.from <= place.to;
}

export function jumpOrAccept(view, shown) {
  const [place] = shown.remaining;
  if (isAt(view.state, place)) return acceptFirst(view, shown, 1, place.from + place.insert.length);
  const effects = planned.of({ ...shown, landing: place.from });
  view.dispatch({ selection: { anchor: place.from }, effects, scrollIntoView: true });
}

export function acceptAll(view, shown) {
  const landing = view.state.changes(shown.remaining).mapPos(view.state.selection.main.head, 1);
  acceptFirst(view, shown, shown.remaining.length, landing);
}

// The other places move along with the change, so the next key needs no answer from the server.
function acceptFirst(view, { number, remaining }, count, landing) {
  const changes = view.state.changes(remaining.slice(0, count));
  const moved = remaining
    .slice(count)
    .map(({ from, to, insert }) => ({ from: changes.mapPos(from), to: changes.mapPos(to), insert }));
  view.dispatch({
    changes,
    selection: { anchor: landing },
    effects: planned.of({ number: number + count, remaining: moved, landing }),
    annotations: isolateHistory.of("full"),
    filter: false,
    scrollIntoView: true,
    userEvent: "input.edit",
  });
}

export function skip(view, shown) {
  const [place, ...remaining] = shown.remaining;
  const rest = remaining.length ? { ...shown, number: shown.number + 1, remaining } : null;
  view.dispatch({ effects: [planned.of(rest), noted.of({ kind: "skip", place })] });
}

export function dismissPlan(view) {
  view.dispatch({ effects: [planned.of(null), noted.of({ kind: "dismiss" })] });
}
