// A CodeMirror extension that asks for a plan when the typing pauses, and decides when the keys are the plan's.

import { EditorView, indentWithTab, keymap, Prec } from "../vendor/codemirror.js";
import { fetchPlan, steps } from "./edit-steps.js";
import { acceptAll, dismissPlan, jumpOrAccept, meansIndent, plan, showPlan, skip } from "./plan.js";

const PAUSE_MS = 300;
const DONE_MS = 700; // After the last place, Tabs do nothing until none has come for this long.
const PLAN_KEYS = ["Tab", "Escape", "Shift"];

let timer, asking;
let isDue = false; // The text has changed, and the server has not yet said whether there is a plan.
const held = []; // what the keys that wait for that answer will do, in order

const tab = (view) => press(view, jumpOrAccept, indentWithTab.run);

export const nextEdits = [
  plan,
  steps,
  // Any other input ends the wait, so that it cannot overtake a Tab that turns out to indent.
  Prec.highest(
    EditorView.domEventObservers({
      keydown: ({ key }) => PLAN_KEYS.includes(key) || release(),
      mousedown: release,
      blur: release,
    }),
  ),
  Prec.high(
    keymap.of([
      { key: "Tab", run: tab, shift: (view) => press(view, acceptAll, indentWithTab.shift) },
      { key: "Escape", run: (view) => pressEscape(view, skip), shift: (view) => pressEscape(view, dismissPlan) },
    ]),
  ),
  EditorView.updateListener.of(({ view, state, docChanged }) => {
    const shown = state.field(plan);
    if (docChanged && !shown?.remaining.length) askAfter(view, shown ? DONE_MS : PAUSE_MS);
    if (docChanged) isDue = !shown;
  }),
];

// Hides the plan, and asks for none until the next change.
export function giveWay(view) {
  stopAsking();
  if (view.state.field(plan)) showPlan(view, null);
}

function press(view, action, otherwise) {
  const shown = view.state.field(plan);
  if (meansIndent(view.state) || !(shown || isDue)) return otherwise(view);
  if (shown?.remaining.length) action(view, shown);
  else if (shown) askAfter(view, DONE_MS);
  else if (held.push(() => press(view, action, otherwise)) === 1) ask(view, { rulesOnly: true });
  return true;
}

// Once no plan is left, this reports the key as unhandled, so that CodeMirror lets the next Tab leave the editor.
function pressEscape(view, action) {
  if (held.length) return Boolean(held.push(() => pressEscape(view, action)));
  const shown = view.state.field(plan);
  if (shown?.remaining.length) action(view, shown);
  else giveWay(view);
  return Boolean(view.state.field(plan));
}

function release() {
  const keys = held.splice(0);
  if (keys.length) stopAsking();
  for (const key of keys) {
    isDue = false; // An indentation that one of them makes must not hold the others again.
    key();
  }
}

function stopAsking() {
  clearTimeout(timer);
  asking?.abort();
  isDue = false;
}

function askAfter(view, delayMs) {
  stopAsking();
  timer = setTimeout(() => ask(view, { rulesOnly: false }), delayMs);
}

async function ask(view, options) {
  clearTimeout(timer);
  asking?.abort();
  asking = new AbortController();
  const [{ doc }, { signal }] = [view.state, asking];
  if (view.state.field(plan)) showPlan(view, null);
  const found = await fetchPlan(view, signal, options);
  if (signal.aborted || view.state.doc !== doc) return;
  isDue = false;
  if (found) showPlan(view, found);
  release();
}
