// Shows the conversation. Every text is set as text, so nothing that a model writes can become markup.

const vscode = acquireVsCodeApi();
const IDS = ["rounds", "question", "send", "stop", "clear", "undo"];
const [log, input, send, stop, clear, undo] = IDS.map((id) => document.getElementById(id));

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function roundElements({ question, answer, note }) {
  const texts = answer.split(/^ {0,3}```.*\n?/m).map((part) => part.replace(/^\n+|\n+$/g, ""));
  const parts = texts.map((text, index) => element(index % 2 ? "pre" : "p", "answer", text)); // Every second is code.
  return [element("p", "question", question), ...parts, element("p", "note", note)];
}

function submit() {
  if (send.disabled || !input.value.trim()) return;
  vscode.postMessage({ kind: "send", question: input.value });
  input.value = "";
}

window.addEventListener("message", ({ data: { rounds, isAsking, canUndo } }) => {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  log.replaceChildren(...rounds.flatMap(roundElements));
  if (isAtEnd) log.scrollTop = log.scrollHeight;
  [send.disabled, stop.disabled] = [isAsking, !isAsking];
  undo.hidden = !canUndo;
});
window.addEventListener("focus", () => input.focus());
input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submit();
});
send.addEventListener("click", submit);
for (const button of [stop, clear, undo]) {
  button.addEventListener("click", () => vscode.postMessage({ kind: button.id }));
}
vscode.postMessage({ kind: "ready" });
