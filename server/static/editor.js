// The code tab: an editor that asks for a suggestion whenever its text changes.

import { call } from "./api.js";
import * as cm from "./codemirror.js";
import { accept, ghost, offer } from "./ghost.js";

const PAUSE_MS = 40;
const PATIENCE_MS = 1500;
const [PREFIX_CHARS, SUFFIX_CHARS] = [48_000, 12_000]; // as in protocol.py

// Each entry is a name, CodeMirror's language support, an indent, and a sample in which | marks the cursor.
const LANGUAGES = {
  python: ["Python", cm.python(), "    ", 'def is_even(number):\n    """Tell whether the number is even."""\n    |\n'],
  javascript: ["JavaScript", cm.javascript(), "  ", "function isEven(number) {\n  |\n}\n"],
  typescript: ["TypeScript", cm.javascript({ typescript: true }), "  ", "function isEven(n: number): boolean {\n  |\n}\n"],
  go: ["Go", cm.go(), "\t", "package main\n\nfunc isEven(number int) bool {\n\t|\n}\n"],
  rust: ["Rust", cm.rust(), "    ", "fn is_even(number: i32) -> bool {\n    |\n}\n"],
  java: ["Java", cm.java(), "    ", "class Numbers {\n    static boolean isEven(int number) {\n        |\n    }\n}\n"],
  cpp: ["C++", cm.cpp(), "    ", "bool is_even(int number) {\n    |\n}\n"],
};
const REASONS = {
  blank: "the model had nothing to add",
  echo: "the model repeated what is there",
  syntax: "it would have added a syntax error",
  repetition: "the model was stuck in a loop",
  deadline: "the model took too long",
};

const [menu, outcome, acceptButton] = ["language", "outcome", "accept"].map((id) => document.getElementById(id));
const drafts = new Map(); // each language keeps its own text
let view, language, timer, asking;
let onAnswer = () => {};

// Tells the server that a suggestion was shown or accepted, for its metrics.
const report = (kind) => call("foretype/v1/events", { kind }).catch(() => {});

function take() {
  const isTaken = accept(view);
  if (isTaken) report("accepted");
  return isTaken;
}

export function startEditor(answered) {
  onAnswer = answered;
  menu.append(...Object.entries(LANGUAGES).map(([id, [name]]) => new Option(name, id)));
  language = menu.value;
  view = new cm.EditorView({ state: newState(), parent: document.getElementById("editor") });
  menu.addEventListener("change", () => {
    dismiss();
    drafts.set(language, view.state);
    language = menu.value;
    view.setState(drafts.get(language) ?? newState());
    ask();
  });
  for (const [button, action] of [[acceptButton, take], [document.getElementById("suggest"), ask]]) {
    button.addEventListener("click", () => {
      action();
      view.focus();
    });
  }
  view.focus();
}

export function ask() {
  stopAsking();
  if (view.state.selection.main.empty) request((asking = new AbortController()).signal);
  return true;
}

function newState() {
  const [, support, indent, sample] = LANGUAGES[language];
  const keys = [
    { key: "Tab", run: take },
    { key: "Alt-\\", run: ask },
    { key: "Escape", run: dismiss },
  ];
  return cm.EditorState.create({
    doc: sample.replace("|", ""),
    selection: { anchor: sample.indexOf("|") },
    extensions: [
      [support, cm.indentUnit.of(indent), cm.syntaxHighlighting(cm.classHighlighter), cm.lineNumbers()],
      [cm.history(), cm.closeBrackets(), cm.bracketMatching(), cm.indentOnInput(), cm.EditorView.lineWrapping],
      cm.Prec.highest(cm.keymap.of(keys)),
      cm.keymap.of([...cm.closeBracketsKeymap, ...cm.defaultKeymap, ...cm.historyKeymap, cm.indentWithTab]),
      cm.EditorView.contentAttributes.of({ "aria-label": "Code", "aria-describedby": "keys" }),
      cm.EditorView.updateListener.of(onUpdate),
      ghost,
    ],
  });
}

function onUpdate({ state, docChanged, selectionSet }) {
  const isShown = Boolean(state.field(ghost));
  acceptButton.disabled = !isShown;
  if (!docChanged && !selectionSet) return;
  stopAsking();
  const { head } = state.selection.main;
  if (docChanged && !isShown && !/\w/.test(state.sliceDoc(head, head + 1))) timer = setTimeout(ask, PAUSE_MS);
}

// Reports the key as unhandled, so that CodeMirror lets the next Tab leave the editor.
function dismiss() {
  stopAsking();
  view.dispatch({ effects: offer.of(null) });
  return false;
}

function stopAsking() {
  clearTimeout(timer);
  asking?.abort();
  say("");
}

async function request(signal) {
  const { state } = view;
  const at = state.selection.main.head;
  const prefix = state.sliceDoc(Math.max(0, at - PREFIX_CHARS), at);
  const body = { prefix, suffix: state.sliceDoc(at, at + SUFFIX_CHARS), language, patience_ms: PATIENCE_MS };
  const began = performance.now();
  say("Thinking…");
  try {
    const reply = await call("foretype/v1/suggest", body, signal);
    const [{ text, reason }] = (await reply.json()).suggestions;
    if (signal.aborted) return;
    view.dispatch({ effects: offer.of(text ? { at, text } : null) });
    if (text) report("shown");
    say(text ? `Suggested in ${Math.round(performance.now() - began)} ms` : `No suggestion: ${REASONS[reason] ?? reason}`);
  } catch (error) {
    if (!signal.aborted) say(error.message, true);
  }
  if (!signal.aborted) onAnswer();
}

function say(text, isError = false) {
  outcome.textContent = text;
  outcome.classList.toggle("error", isError);
}
