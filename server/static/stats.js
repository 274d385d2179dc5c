// Shows the server's state and its latest requests.

import { byId, element, setMessage, setText } from "./dom.js";
import { REASONS } from "./reasons.js";

const ROWS = 6;
const UNLISTED = ["cancelled", "warm_up"]; // Nobody waited for the answer to a request with one of these outcomes.

const put = (id, text) => setText(byId(id), text || "–");
const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
const share = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

export function showStats(stats) {
  showState(...stateOf(stats));
  put("version", stats.version);
  put("key-name", stats.key);
  byId("key-name").parentElement.hidden = !stats.key;
  put("model", stats.model);
  put("chat-model", stats.chat_model);
  byId("chat-model").parentElement.hidden = stats.chat_model === stats.model;
  put("device", [stats.device, stats.precision].filter(Boolean).join(", "));
  put("window", stats.window && `${stats.window.toLocaleString("en")} tokens`);
  showRecent(stats.recent);
}

export function showState(state, label, notice) {
  byId("state").dataset.state = byId("notice").dataset.state = state;
  byId("notice").hidden = !notice;
  put("state", label);
  setMessage(byId("notice"), notice ?? "");
}

function stateOf({ status, activity, problem, chat_problem }) {
  const doing = activity || "Loading the model";
  if (status === "loading") return ["loading", "Loading", `${doing}. The page will carry on by itself.`];
  if (status === "failed") return ["failed", "Failed", "The engine has failed. See the server's log, and restart it."];
  if (problem) return ["failed", "Failing", problem];
  if (chat_problem) return ["failed", "Chat is failing", chat_problem];
  return ["ok", "Ready", null];
}

function showRecent(recent) {
  const listed = recent.filter((entry) => !UNLISTED.includes(entry.outcome));
  const answered = listed.filter((entry) => entry.outcome !== "failed");
  const times = answered.map((entry) => entry.ms).sort((a, b) => a - b);
  const within = (fraction) => times.length && duration(times[Math.ceil(fraction * times.length) - 1]);
  const total = (key) => answered.reduce((sum, entry) => sum + entry[key], 0);
  put("median", within(0.5));
  put("slow", within(0.95));
  put("hits", share(total("cached_tokens"), total("prompt_tokens")));

  const table = byId("recent");
  table.replaceChildren();
  for (const entry of listed.slice(-ROWS).reverse()) {
    const row = table.insertRow();
    const tokens = `${entry.completion_tokens} ${entry.completion_tokens === 1 ? "token" : "tokens"}`;
    const [answer, explanation] = entry.outcome === "text" ? [tokens, ""] : REASONS[entry.outcome];
    row.title = explanation;
    const cell = (textContent, className = "") => element("td", { textContent, className });
    const cached = share(entry.cached_tokens, entry.prompt_tokens);
    row.append(cell(entry.client), cell(duration(entry.ms), "number"), cell(cached, "number"), cell(answer));
  }
  if (!listed.length) Object.assign(table.insertRow().insertCell(), { textContent: "None yet", colSpan: 4 });
}
