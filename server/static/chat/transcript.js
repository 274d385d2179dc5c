// Draws the chat's rounds. A round is `{ question, answer, ending, dropped }`, as docs/clients.md describes.

import { byId, element } from "../dom.js";
import { answerElements, questionElements } from "./markdown.js";

const FOLLOW_WITHIN_PX = 40;
const ENDINGS = new Map([
  [
    "length",
    "The reply was cut off at the length limit. Ask for less, or raise the server's --max-tokens or --context.",
  ],
  ["stopped", "You stopped the reply here."],
  ["interrupted", "The reply was interrupted here. Ask again for the whole of it."],
]);

const list = byId("messages");
const messages = new WeakMap(); // maps a round to the elements of its question and its answer
let isAtEnd = true;

list.addEventListener("scroll", notePosition);
new ResizeObserver(follow).observe(list);

export function addRound(round) {
  const [asked, told] = [message("You"), message("Model")];
  asked.firstChild.append(...questionElements(round.question));
  messages.set(round, [asked, told]);
  list.append(asked, told);
  drawAnswer(round);
  list.scrollTop = list.scrollHeight;
  isAtEnd = true;
}

export function updateRound(round) {
  notePosition();
  drawAnswer(round);
  follow();
}

export function removeRound(round) {
  for (const node of messages.get(round)) node.remove();
}

// Marks the rounds that the server left out of the latest prompt.
export function markDropped(rounds) {
  rounds.forEach((round, index) => {
    for (const node of messages.get(round)) node.classList.toggle("dropped", index < rounds.at(-1).dropped);
  });
}

function message(name) {
  const box = element("div", { className: "message" });
  box.dataset.name = name;
  box.append(element("div", { className: "text" }));
  return box;
}

function drawAnswer(round) {
  const [, told] = messages.get(round);
  const text = told.firstChild;
  replaceChanged(text, answerElements(round.answer));
  // Markdown draws nothing for some texts, such as a line that defines a link.
  if (!text.firstChild) text.append(...questionElements(round.answer));
  const notes = [ENDINGS.get(round.ending), droppedNote(round.dropped)].filter(Boolean);
  const paragraphs = notes.map((textContent) => element("p", { className: "note", textContent }));
  replaceChanged(told, [text, ...paragraphs]);
  told.ariaBusy = String(!round.ending);
}

function droppedNote(count) {
  const rounds = count === 1 ? "question and its answer" : `${count} questions and their answers`;
  return count > 0 && `The conversation is too long for the model, so it did not see the first ${rounds}.`;
}

// Leaves equal children in place, so that what the user has selected in them stays selected as a reply grows.
function replaceChanged(parent, elements) {
  const old = [...parent.children];
  elements.forEach((node, index) => {
    if (index >= old.length) parent.append(node);
    else if (!old[index].isEqualNode(node)) old[index].replaceWith(node);
  });
  for (const node of old.slice(elements.length)) node.remove();
}

// The list follows new text unless the user has scrolled up. It has no height while the other tab is open.
function notePosition() {
  if (list.clientHeight) isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < FOLLOW_WITHIN_PX;
}

function follow() {
  if (isAtEnd) list.scrollTop = list.scrollHeight;
}
