// Shows the conversation. Every text is set as text, so nothing that a model writes can become markup.

import { FilePicker } from "./filePicker.js";

const vscode = acquireVsCodeApi();
const IDS = ["rounds", "welcome", "files", "question", "send", "stop", "clear", "undo"];
const [log, welcome, fileList, input, send, stop, clear, undo] = IDS.map((id) => document.getElementById(id));
const picker = new FilePicker(input, fileList, () => vscode.postMessage({ kind: "files" }));
const COPIED_MS = 1500;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(title, onClick) {
  const made = element("button", "small", title);
  made.addEventListener("click", () => onClick(made));
  return made;
}

// Splits an answer at its fences. Only a fence as long as the one that opened a block closes it.
function partsOf(answer) {
  const parts = [{ lines: [] }];
  for (const line of answer.split(/\r?\n/)) {
    const part = parts.at(-1);
    const [, indent, fence, label] = /^( *)(`{3,}(?!.*`)|~{3,})(.*)$/.exec(line) ?? [];
    if (fence && !part.fence) {
      parts.push({ lines: [], fence, depth: indent.length });
    } else if (fence?.startsWith(part.fence) && !label.trim() && indent.length < part.depth + 4) {
      parts.push({ lines: [] });
    } else {
      part.lines.push(line.slice(Math.min(part.depth ?? 0, line.search(/[^ ]|$/))));
    }
  }
  const texts = parts.map(({ lines, fence }) => ({ text: lines.join("\n").replace(/^\n+|\n+$/g, ""), isCode: fence }));
  return texts.filter(({ text }) => text.trim());
}

function codeBlock(code) {
  const copy = button("Copy", (self) => {
    vscode.postMessage({ kind: "copy", code });
    self.textContent = "Copied";
    setTimeout(() => self.replaceChildren("Copy"), COPIED_MS);
  });
  const insert = button("Insert", () => vscode.postMessage({ kind: "insert", code }));
  insert.title = "Insert at the cursor, or in place of the selection";
  return element("div", "code", element("div", "buttons", copy, insert), element("pre", "answer", code));
}

function roundElement({ question, answer, note, buttons = [] }, round) {
  const parts = partsOf(answer).map(({ text, isCode }) => (isCode ? codeBlock(text) : element("p", "answer", text)));
  const cures = buttons.map(({ title }, index) =>
    button(title, () => vscode.postMessage({ kind: "mend", round, button: index })),
  );
  return element("div", "", element("p", "question", question), ...parts, element("p", "note", note), ...cures);
}

// A round that has not changed keeps its elements, so its buttons and a selection in it outlast a later answer.
function draw({ rounds, isAsking, canUndo }) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  while (log.children.length > rounds.length) log.lastChild.remove();
  for (const [index, round] of rounds.entries()) {
    const [old, key] = [log.children[index], JSON.stringify(round)];
    if (old?.key === key) continue;
    const drawn = Object.assign(roundElement(round, index), { key });
    if (old) old.replaceWith(drawn);
    else log.append(drawn);
  }
  if (isAtEnd) log.scrollTop = log.scrollHeight;
  [send.disabled, stop.disabled] = [isAsking, !isAsking];
  [undo.hidden, welcome.hidden] = [!canUndo, rounds.length > 0];
}

function submit() {
  if (send.disabled || !input.value.trim()) return;
  vscode.postMessage({ kind: "send", question: input.value });
  input.value = "";
  picker.update();
}

window.addEventListener("message", ({ data }) => (data.files ? picker.setFiles(data.files) : draw(data)));
window.addEventListener("focus", () => input.focus({ preventScroll: true }));
input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (picker.takesKey(event)) return event.preventDefault();
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  submit();
});
send.addEventListener("click", submit);
for (const control of [stop, clear, undo]) {
  control.addEventListener("click", () => vscode.postMessage({ kind: control.id }));
}
vscode.postMessage({ kind: "ready" });
