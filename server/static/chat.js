// The chat tab. Whatever the user or the model writes goes into the page as text nodes, never as markup.

import { call, events } from "./api.js";

const [list, form, question, send, notice] = ["messages", "ask", "question", "send", "chat-error"].map((id) =>
  document.getElementById(id),
);
let messages = [];
let asking = null;
let refusal = null;

export function startChat(onAnswer) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (asking) asking.abort();
    else if (question.value.trim()) converse(question.value).then(onAnswer);
  });
  question.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!asking && !send.disabled) form.requestSubmit();
  });
  document.getElementById("clear").addEventListener("click", () => {
    asking?.abort();
    messages = [];
    list.replaceChildren();
    warn(refusal);
    question.focus();
  });
}

export function setChatRefusal(text) {
  if (text !== refusal) warn((refusal = text));
  send.disabled = Boolean(text);
}

async function converse(content) {
  const history = messages; // The Clear button replaces `messages`, so a late answer stays out of the new chat.
  const [asked, told] = [bubble("You", content), bubble("Model", "")];
  let answer = "";
  [asking, question.value, send.textContent, told.ariaBusy] = [new AbortController(), "", "Stop", "true"];
  warn(null);
  try {
    const body = { messages: [...history, { role: "user", content }], stream: true };
    for await (const event of events(await call("v1/chat/completions", body, asking.signal))) {
      const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
      write(told, (answer += event.choices[0].delta.content));
      if (isAtEnd) list.scrollTop = list.scrollHeight;
    }
    if (!answer) warn("The model's reply was empty. Ask again, or in other words.");
  } catch (error) {
    if (error.name !== "AbortError") warn(error.message);
  }
  [asking, send.textContent, told.ariaBusy] = [null, "Send", "false"];
  if (answer) return history.push({ role: "user", content }, { role: "assistant", content: answer });
  asked.remove();
  told.remove();
  if (history === messages) question.value = [content, question.value].filter(Boolean).join("\n");
}

function bubble(name, text) {
  const element = Object.assign(document.createElement("div"), { className: "message" });
  element.dataset.name = name;
  write(element, text);
  list.append(element);
  list.scrollTop = list.scrollHeight;
  return element;
}

// Shows fenced code in <pre> elements. Other Markdown is left as plain text.
function write(element, text) {
  const parts = text.split(/(?:^|\n+)```[\w+#-]*[ \t]*(?:\n+|$)/);
  const nodes = parts.map((part, index) =>
    index % 2 ? Object.assign(document.createElement("pre"), { textContent: part }) : part,
  );
  element.replaceChildren(...nodes);
}

function warn(text) {
  notice.hidden = !text;
  notice.textContent = text ?? "";
}
