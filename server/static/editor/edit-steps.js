// Keeps the latest steps of the user's work, and asks the server what plan they lead to. The server replays them all,
// and so keeps nothing of ours.

import { call } from "../api.js";
import { StateEffect, StateField } from "../vendor/codemirror.js";

const PATH = "foretype/v1/next-edit";
const [MAX_CHARS, MAX_LINES, MAX_STEP_CHARS] = [100_000, 10_000, 2000];
const [MAX_CHANGES, MAX_CHANGED_CHARS] = [400, 100_000]; // in all the steps together

// Records a step that changes no text: an "offer" that was shown, a "skip" of one place, or a "dismiss" of the plan.
export const noted = StateEffect.define();

// Holds the steps, each with the text before it.
export const steps = StateField.define({
  create: () => [],
  update(earlier, { startState, changes, docChanged, effects }) {
    const note = effects.find((effect) => effect.is(noted))?.value;
    if (!docChanged && !note) return earlier;
    const { doc, selection } = startState;
    const changed = lineChanges(doc, note ? startState.changes(note.place) : changes);
    if (changed.some(({ text }) => text.length > MAX_STEP_CHARS)) return []; // A long paste is no example.
    const step = { kind: note?.kind ?? "edit", changes: changed, row: doc.lineAt(selection.main.head).number - 1 };
    return newest([...earlier, { before: doc, step }]);
  },
});

// Describes each changed range by whole lines, the last one first, so that none of them moves another.
function lineChanges(doc, changes) {
  const ranges = [];
  changes.iterChanges((from, to, _from, _to, inserted) => ranges.unshift({ from, to, inserted }));
  return ranges.map(({ from, to, inserted }) => {
    const [first, last] = [doc.lineAt(from), doc.lineAt(to)];
    doc = doc.replace(from, to, inserted);
    const text = doc.sliceString(first.from, last.to + inserted.length - (to - from));
    return { row: first.number - 1, count: last.number - first.number + 1, text };
  });
}

function newest(history) {
  let [count, chars] = [0, 0];
  const firstTooMany = history.findLastIndex(({ step: { changes } }) => {
    count += changes.length || 1;
    chars += changes.reduce((sum, { text }) => sum + text.length, 0);
    return count > MAX_CHANGES || chars > MAX_CHANGED_CHARS;
  });
  return history.slice(firstTooMany + 1);
}

// Gives the `number` of the plan's next place and the `remaining` ones as changes, or null if there is no plan.
export async function fetchPlan({ state, dom }, signal, { rulesOnly }) {
  const [history, { doc }, { head }] = [state.field(steps), state, state.selection.main];
  if (!history.length || doc.length > MAX_CHARS || doc.lines > MAX_LINES) return null;
  const line = doc.lineAt(head);
  const body = {
    language: dom.closest("[data-language]").dataset.language,
    text: history[0].before.toString(),
    steps: history.map(({ step }) => step),
    row: line.number - 1,
    column: [...state.sliceDoc(line.from, head)].length,
    rules_only: rulesOnly,
  };
  const plan = await call(PATH, body, signal)
    .then((reply) => reply.json())
    .catch(() => null);
  if (!plan?.remaining?.length) return null;
  const offset = ([row, column]) =>
    doc.line(row + 1).from + [...doc.line(row + 1).text].slice(0, column).join("").length;
  const change = ({ start, end, text }) => ({ from: offset(start), to: offset(end), insert: text });
  return { ...plan, remaining: plan.remaining.map(change) };
}
