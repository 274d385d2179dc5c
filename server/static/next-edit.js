// A CodeMirror extension that asks for the next edit when the typing pauses, and draws it in place.

import { call } from "./api.js";
import { Decoration, EditorView, StateEffect, StateField, WidgetType, isolateHistory } from "./codemirror.js";

const PATH = "foretype/v1/next-edit";
const PAUSE_MS = 300;
const [MAX_STEPS, MAX_STEP_CHARS, MAX_CHARS] = [400, 2000, 100_000];

class Inserted extends WidgetType {
  constructor(text) {
    super();
    this.text = text;
  }

  toDOM() {
    return Object.assign(document.createElement("span"), { className: "inserted", textContent: this.text });
  }
}

const [offered, rejected] = [StateEffect.define(), StateEffect.define()];

// Holds the offer, as a change of the current text, or null.
export const offer = StateField.define({
  create: () => null,
  update(shown, { effects, docChanged }) {
    const news = effects.find((effect) => effect.is(offered));
    return news ? news.value : docChanged ? null : shown;
  },
  provide: (field) =>
    EditorView.decorations.from(field, (shown) => {
      if (!shown) return Decoration.none;
      const added = Decoration.widget({ widget: new Inserted(shown.insert), side: 1 }).range(shown.to);
      return Decoration.set(shown.from < shown.to ? [Decoration.mark({ class: "removed" }).range(shown.from, shown.to), added] : [added]);
    }),
});

// Holds the latest steps, each with the text before it. The server replays them, and so keeps nothing of ours.
const steps = StateField.define({
  create: () => [],
  update(earlier, { startState, changes, docChanged, effects }) {
    const refused = effects.find((effect) => effect.is(rejected));
    if (!docChanged && !refused) return earlier;
    const step = stepOf(startState.doc, refused ? startState.changes(refused.value) : changes);
    const kept = [...earlier.slice(1 - MAX_STEPS), { before: startState.doc, step: { ...step, is_rejected: Boolean(refused) } }];
    return step.text.length > MAX_STEP_CHARS ? [] : kept; // A long paste is no example.
  },
});

function stepOf(doc, changes) {
  let [from, to] = [doc.length, 0];
  changes.iterChangedRanges((start, end) => ([from, to] = [Math.min(from, start), Math.max(to, end)]));
  const [first, last] = [doc.lineAt(from), doc.lineAt(to)];
  const text = changes.apply(doc).sliceString(first.from, last.to + changes.newLength - changes.length);
  return { row: first.number - 1, count: last.number - first.number + 1, text };
}

let timer, asking;

export const nextEdits = [
  offer,
  steps,
  EditorView.updateListener.of(({ view, docChanged, transactions }) => {
    if (!docChanged) return;
    clearTimeout(timer);
    asking?.abort();
    timer = setTimeout(() => ask(view), transactions.some((one) => one.isUserEvent("input.edit")) ? 0 : PAUSE_MS);
  }),
];

async function ask(view) {
  const { state } = view;
  const [history, { head }] = [state.field(steps), state.selection.main];
  if (!history.length || state.doc.length > MAX_CHARS) return;
  const line = state.doc.lineAt(head);
  const body = {
    language: view.dom.closest("[data-language]").dataset.language,
    text: history[0].before.toString(),
    steps: history.map(({ step }) => step),
    row: line.number - 1,
    column: [...state.sliceDoc(line.from, head)].length,
  };
  const reply = await call(PATH, body, (asking = new AbortController()).signal).catch(() => null);
  const edit = (await reply?.json().catch(() => null))?.edit;
  if (!edit || view.state.doc !== state.doc) return;
  const offset = ([row, column]) => state.doc.line(row + 1).from + [...state.doc.line(row + 1).text].slice(0, column).join("").length;
  view.dispatch({ effects: offered.of({ from: offset(edit.start), to: offset(edit.end), insert: edit.text }) });
}

// Says what Tab would do. In a line's indentation it indents, unless a jump has put the cursor there.
export function tabAction(state) {
  const [shown, { head, empty }] = [state.field(offer), state.selection.main];
  const line = state.doc.lineAt(head);
  if (!shown || !empty || (head !== shown.from && !state.sliceDoc(line.from, head).trim())) return null;
  return shown.from <= line.to && line.from <= shown.to ? "accept" : "jump";
}

export function jumpOrAccept(view) {
  const [shown, action] = [view.state.field(offer), tabAction(view.state)];
  if (action === "jump") view.dispatch({ selection: { anchor: shown.from }, scrollIntoView: true });
  if (action === "accept") {
    view.dispatch({
      changes: shown,
      selection: { anchor: shown.from + shown.insert.length },
      annotations: isolateHistory.of("full"),
      filter: false,
      scrollIntoView: true,
      userEvent: "input.edit",
    });
  }
  return Boolean(action);
}

export function reject(view) {
  clearTimeout(timer);
  asking?.abort();
  const shown = view.state.field(offer);
  if (shown) view.dispatch({ effects: [offered.of(null), rejected.of(shown)] });
}
