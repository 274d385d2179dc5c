// The code tab: an editor that asks for a suggestion whenever its text changes.

import { call, callForJson } from "../api.js";
import { byId, isTouchScreen, setMessage, setText } from "../dom.js";
import { REASONS } from "../reasons.js";
import { restore, saver } from "../storage.js";
import * as cm from "../vendor/codemirror.js";
import { fetchPlan } from "./edit-steps.js";
import { accept, ghost, hide, show } from "./ghost.js";
import { giveWay, nextEdits } from "./next-edit.js";
import { acceptAll, hint, jumpOrAccept, plan, skip } from "./plan.js";

const SUGGEST_PATH = "foretype/v1/suggest";
const PAUSE_MS = 40;
const PATIENCE_MS = 1500;
const [PREFIX_CHARS, SUFFIX_CHARS] = [48_000, 12_000]; // as in protocol.py

const typescript = cm.javascript({ typescript: true });
// Each entry is a name, CodeMirror's language support, an indent, and a sample in which | marks the cursor.
const LANGUAGES = {
  python: ["Python", cm.python(), "    ", 'def is_even(number):\n    """Tell whether the number is even."""\n    |\n'],
  javascript: ["JavaScript", cm.javascript(), "  ", "function isEven(number) {\n  |\n}\n"],
  typescript: ["TypeScript", typescript, "  ", "function isEven(n: number): boolean {\n  |\n}\n"],
  go: ["Go", cm.go(), "\t", "package main\n\nfunc isEven(number int) bool {\n\t|\n}\n"],
  rust: ["Rust", cm.rust(), "    ", "fn is_even(number: i32) -> bool {\n    |\n}\n"],
  java: ["Java", cm.java(), "    ", "class Numbers {\n    static boolean isEven(int number) {\n        |\n    }\n}\n"],
  cpp: ["C++", cm.cpp(), "    ", "bool is_even(int number) {\n    |\n}\n"],
};
const WORD_START = /^[\p{L}\p{N}_$]/u;
const SELECTED = "No suggestion while text is selected. Put the cursor where the code should go.";
const BEFORE_WORD = "No suggestion directly before a word. Press Suggest to ask anyway.";

const [menu, outcome, editHint, acceptButton] = ["language", "outcome", "edit-hint", "accept"].map(byId);
const states = new Map(); // Each language that has been opened keeps its own text, cursor and undo history.
let view, language, timer, asking;
let onAnswer = () => {};
let needsRetry = true; // The server has not been asked yet, or the latest request failed.

const save = saver("editor", () => {
  const drafts = [...states].map(([id, { doc, selection }]) => {
    const { anchor, head } = selection.main;
    return [id, { text: doc.toString(), anchor, head }];
  });
  return { language, drafts: Object.fromEntries(drafts) };
});

// Tells the server that a suggestion was shown or accepted, for its metrics.
const report = (kind) => call("foretype/v1/events", { kind }).catch(() => {});

export function startEditor(answered) {
  onAnswer = answered;
  const stored = restore("editor");
  for (const [id, [name]] of Object.entries(LANGUAGES)) {
    menu.append(new Option(name, id, false, id === stored.language));
    if (typeof stored.drafts?.[id]?.text === "string") states.set(id, newState(id, stored.drafts[id]));
  }
  view = new cm.EditorView({ parent: byId("editor") });
  open(menu.value);
  menu.addEventListener("change", () => {
    dismiss();
    giveWay(view);
    open(menu.value);
    askUnlessBeforeWord();
  });
  onClick(acceptButton, () => take() || actOnPlan(jumpOrAccept));
  onClick(byId("accept-all"), () => actOnPlan(acceptAll));
  onClick(byId("skip"), () => actOnPlan(skip));
  if (isTouchScreen()) setText(byId("keys"), "Accept takes the grey text, and Suggest asks for more.");
  onClick(byId("suggest"), askNow);
  view.focus();
}

function actOnPlan(action) {
  const shown = view.state.field(plan);
  if (shown?.remaining.length) action(view, shown);
}

function onClick(button, action) {
  button.addEventListener("mousedown", (event) => event.preventDefault()); // A phone would close its keyboard.
  button.addEventListener("click", () => {
    action();
    view.focus();
  });
}

// Asks once the server can answer, unless the editor already has its answer.
export function resumeEditor() {
  if (!needsRetry) return;
  askUnlessBeforeWord();
  if (!needsRetry) return;
  // The cursor is where nothing is asked for. Have the text read anyway, so that the header learns if the model fails.
  needsRetry = false;
  call(SUGGEST_PATH, { ...aroundCursor(), count: 0 }).then(onAnswer, onAnswer);
}

function open(id) {
  language = byId("editor").dataset.language = id;
  view.setState(states.get(id) ?? newState(id, sampleOf(id)));
  view.dispatch({ scrollIntoView: true });
}

function sampleOf(id) {
  const [, , , sample] = LANGUAGES[id];
  return { text: sample.replace("|", ""), anchor: sample.indexOf("|"), head: sample.indexOf("|") };
}

function newState(id, { text, anchor, head }) {
  const [, support, indent] = LANGUAGES[id];
  const doc = text.replace(/\r\n?/g, "\n");
  const within = (offset) => (Number.isInteger(offset) ? Math.max(0, Math.min(offset, doc.length)) : 0);
  const keys = [
    { key: "Tab", run: take },
    { key: "Alt-\\", run: askNow },
    { key: "Escape", run: dismiss },
  ];
  return cm.EditorState.create({
    doc,
    selection: { anchor: within(anchor), head: within(head) },
    extensions: [
      [support, cm.indentUnit.of(indent), cm.syntaxHighlighting(cm.classHighlighter), cm.lineNumbers()],
      [cm.history(), cm.closeBrackets(), cm.bracketMatching(), cm.indentOnInput(), cm.EditorView.lineWrapping],
      cm.Prec.highest(cm.keymap.of(keys)),
      cm.keymap.of([...cm.closeBracketsKeymap, ...cm.defaultKeymap, ...cm.historyKeymap]),
      cm.EditorView.contentAttributes.of({ "aria-label": "Code", "aria-describedby": "keys" }),
      cm.EditorView.updateListener.of(onUpdate),
      ghost,
      nextEdits,
    ],
  });
}

function onUpdate({ state, docChanged, selectionSet, transactions }) {
  const isShown = Boolean(state.field(ghost));
  setText(editHint, hint(state));
  const hasPlaces = Boolean(state.field(plan)?.remaining.length);
  acceptButton.disabled = !isShown && !hasPlaces;
  byId("plan-actions").hidden = !(hasPlaces && isTouchScreen());
  if (!transactions.length) return;
  states.set(language, state);
  save();
  if (state.field(plan)) return dismiss(); // The plan owns Tab, so ghost text neither shows nor is asked for.
  if (!docChanged && !selectionSet) return;
  stopAsking();
  if (!state.selection.main.empty) say(SELECTED);
  else if (docChanged && !isShown) timer = setTimeout(() => askUnlessBeforeWord({ isAutomatic: true }), PAUSE_MS);
}

function take() {
  const isTaken = accept(view);
  if (isTaken) report("accepted");
  return isTaken;
}

// Reports the key as unhandled, so that CodeMirror lets the next Tab leave the editor.
function dismiss() {
  stopAsking();
  if (view.state.field(ghost)) hide(view);
  return false;
}

// Typing gets only the sure start. A text that has just been opened gets a whole suggestion, to show what the model does.
function askUnlessBeforeWord({ isAutomatic = false } = {}) {
  const { head, empty } = view.state.selection.main;
  if (!empty || !WORD_START.test(view.state.sliceDoc(head, head + 2))) return ask({ yieldsToPlan: true, isAutomatic });
  stopAsking();
  say(BEFORE_WORD);
}

function askNow() {
  giveWay(view);
  ask({ yieldsToPlan: false, isAutomatic: false });
  return true;
}

function ask(options) {
  stopAsking();
  if (!view.state.selection.main.empty) return say(SELECTED);
  asking = new AbortController();
  request(asking.signal, options);
}

function stopAsking() {
  clearTimeout(timer);
  asking?.abort();
  say("");
}

function aroundCursor() {
  const { state } = view;
  const at = state.selection.main.head;
  const prefix = state.sliceDoc(Math.max(0, at - PREFIX_CHARS), at);
  return { prefix, suffix: state.sliceDoc(at, at + SUFFIX_CHARS), language };
}

async function request(signal, { yieldsToPlan, isAutomatic }) {
  const body = { ...aroundCursor(), patience_ms: PATIENCE_MS, may_replace: true, is_automatic: isAutomatic };
  const began = performance.now();
  needsRetry = false;
  say("Thinking…");
  const planning = yieldsToPlan && fetchPlan(view, signal, { rulesOnly: true });
  try {
    const [{ text, replaced, reason }] = (await callForJson(SUGGEST_PATH, body, signal)).suggestions;
    const hasPlan = text && (await planning); // It is drawn when the typing pauses.
    if (signal.aborted) return;
    if (hasPlan) {
      say("");
    } else if (show(view, text, replaced ?? "")) {
      report("shown");
      say(`Suggested in ${Math.round(performance.now() - began)} ms`);
    } else {
      const [, explanation] = REASONS[text ? (text === replaced ? "echo" : "misfit") : (reason ?? "blank")];
      say(`No suggestion. ${explanation}`);
    }
  } catch (error) {
    if (signal.aborted) return;
    needsRetry = true;
    say(error.message, true);
  }
  onAnswer();
}

function say(text, isError = false) {
  setMessage(outcome, text);
  outcome.classList.toggle("error", isError);
}
