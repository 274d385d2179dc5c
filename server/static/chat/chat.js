// The chat tab: it sends the user's questions, and keeps the conversation.

import { call, events } from "../api.js";
import { byId, setMessage } from "../dom.js";
import { restore, saver } from "../storage.js";
import { addRound, markDropped, removeRound, updateRound } from "./transcript.js";

const IDS = ["ask", "question", "send", "stop", "clear", "undo-clear", "chat-error"];
const [form, input, send, stop, clear, undo, notice] = IDS.map(byId);
let rounds = [];
let cleared = []; // the conversations that Undo brings back, the latest last
let asking = null;
let refusal = null; // why this model cannot chat at all
let failure = null; // why the latest question failed

const save = saver("chat", () => ({
  rounds: toStore(rounds),
  cleared: toStore(cleared.at(-1) ?? []),
  draft: joined(rounds.find((round) => !hasAnswer(round))?.question, input.value),
}));

const hasAnswer = (round) => Boolean(round.answer.trim());
// A reply that is still being written is stored as it would be left if the connection broke now.
const toStore = (list) => list.filter(hasAnswer).map((round) => ({ ...round, ending: round.ending ?? "interrupted" }));
const joined = (...texts) => texts.filter(Boolean).join("\n");

export function startChat(onAnswer) {
  restoreChat();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    input.focus();
    if (input.value.trim()) converse(input.value).then(onAnswer);
  });
  // A click on the buttons, even on one that has just been disabled, leaves the focus in the message box.
  send.parentElement.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!send.disabled) form.requestSubmit();
  });
  input.addEventListener("input", () => {
    clearChatError();
    save();
  });
  stop.addEventListener("click", () => {
    asking?.abort();
    input.focus();
  });
  clear.addEventListener("click", () => {
    asking?.abort();
    if (rounds.some(hasAnswer)) cleared.push(rounds.filter(hasAnswer));
    replaceRounds([]);
  });
  undo.addEventListener("click", () => replaceRounds([...cleared.pop(), ...rounds]));
}

export function setChatRefusal(text) {
  refusal = text;
  showControls();
}

export function clearChatError() {
  failure = null;
  showControls();
}

function replaceRounds(others) {
  rounds.forEach(removeRound);
  rounds = others;
  rounds.forEach(addRound);
  markDropped(rounds);
  clearChatError();
  save();
  input.focus();
}

function validRounds(stored) {
  return (Array.isArray(stored) ? stored : [])
    .filter((round) => [round?.question, round?.answer, round?.ending].every((field) => typeof field === "string"))
    .map(({ question, answer, ending, dropped }) => ({ question, answer, ending, dropped: Number(dropped) || 0 }));
}

function restoreChat() {
  const stored = restore("chat");
  rounds = validRounds(stored.rounds);
  cleared = [validRounds(stored.cleared)].filter((list) => list.length);
  rounds.forEach(addRound);
  markDropped(rounds);
  showControls();
  if (typeof stored.draft === "string") input.value = stored.draft;
}

async function converse(question) {
  const round = { question, answer: "", ending: null, dropped: 0 };
  rounds.push(round);
  addRound(round);
  [asking, input.value] = [new AbortController(), ""];
  clearChatError();
  save();
  try {
    round.ending = await readAnswer(round, asking.signal);
    if (!hasAnswer(round)) failure = "The model's reply was empty. Ask again, or in other words.";
  } catch (error) {
    round.ending = asking.signal.aborted ? "stopped" : "interrupted";
    if (!asking.signal.aborted) failure = error.message;
  }
  asking = null;
  if (hasAnswer(round)) updateRound(round);
  else {
    if (rounds.includes(round)) removeRound(rounds.pop());
    input.value = joined(question, input.value);
  }
  markDropped(rounds);
  showControls();
  save();
}

// Streams the answer into the latest round, and gives the way in which it ended.
async function readAnswer(round, signal) {
  const messages = rounds.flatMap(({ question, answer }) => [
    { role: "user", content: question },
    { role: "assistant", content: answer },
  ]);
  const reply = await call("v1/chat/completions", { messages: messages.slice(0, -1), stream: true }, signal);
  round.dropped = roundsWithin(Number(reply.headers.get("X-Foretype-Truncated")));
  markDropped(rounds);
  let ending = "stop";
  for await (const { choices } of events(reply)) {
    round.answer += choices[0].delta.content ?? "";
    ending = choices[0].finish_reason ?? ending;
    updateRound(round);
    save();
  }
  return ending;
}

// Counts the oldest rounds that make up this many characters. The server counts code points, not UTF-16 units.
function roundsWithin(characters) {
  let count = 0;
  for (; characters > 0 && count < rounds.length - 1; count++) {
    characters -= [...rounds[count].question].length + [...rounds[count].answer].length;
  }
  return count;
}

// Send and Stop are separate buttons, so that the second click of a double click cannot undo the first.
function showControls() {
  [send.disabled, stop.disabled] = [Boolean(asking || refusal), !asking];
  undo.hidden = !cleared.length;
  const text = refusal ?? failure ?? "";
  notice.hidden = !text;
  setMessage(notice, text);
}
