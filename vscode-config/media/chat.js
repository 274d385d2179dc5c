// Shows the conversation. Every text is set as text, so nothing that a model writes can become markup.

const vscode = acquireVsCodeApi();
const [log, input, send, stop, clear, undo] = ["rounds", "question", "send", "stop", "clear", "undo"].map((id) => document.getElementById(id));

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

// Every second part is inside a code fence.
function answerElements(answer) {
  return answer.split(/^ {0,3}```.*\n?/m).map((part, index) => element(index % 2 ? "pre" : "p", "answer", part.replace(/^\n+|\n+$/g, "")));
}

function submit() {
  if (send.disabled || !input.value.trim()) return;
  vscode.postMessage({ kind: "send", question: input.value });
  input.value = "";
}

window.addEventListener("message", ({ data: { rounds, isAsking, canUndo } }) => {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  log.replaceChildren(
    ...rounds.flatMap(({ question, answer, note }) => [element("p", "question", question), ...answerElements(answer), element("p", "note", note)]),
  );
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
stop.addEventListener("click", () => vscode.postMessage({ kind: "stop" }));
clear.addEventListener("click", () => vscode.postMessage({ kind: "clear" }));
undo.addEventListener("click", () => vscode.postMessage({ kind: "undo" }));
vscode.postMessage({ kind: "ready" });
