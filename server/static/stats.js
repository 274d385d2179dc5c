// Shows the server's state and its latest requests.

const ROWS = 6;
const LABELS = { ok: "Ready", loading: "Loading", failed: "Failed" };
const UNANSWERED = ["cancelled", "warm_up", "failed"]; // Requests with these outcomes are left out of the figures.

const element = (id) => document.getElementById(id);
const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
const share = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

export function showStats(stats) {
  const notices = {
    loading: `${stats.activity || "Loading the model"}. The page will carry on by itself.`,
    failed: "The engine has failed. See the server's log, and restart it.",
  };
  showState(stats.status, LABELS[stats.status], notices[stats.status]);
  put("version", stats.version);
  put("model", stats.model);
  put("chat-model", stats.chat_model);
  element("chat-model").parentElement.hidden = stats.chat_model === stats.model;
  put("device", [stats.device, stats.precision].filter(Boolean).join(", "));
  put("window", stats.window && `${stats.window.toLocaleString("en")} tokens`);
  showRecent(stats.recent);
}

export function showState(state, label, notice) {
  element("state").dataset.state = element("notice").dataset.state = state;
  element("notice").hidden = !notice;
  put("state", label);
  put("notice", notice);
}

function showRecent(recent) {
  const answered = recent.filter((entry) => !UNANSWERED.includes(entry.outcome));
  const times = answered.map((entry) => entry.ms).sort((a, b) => a - b);
  const within = (fraction) => times.length && duration(times[Math.ceil(fraction * times.length) - 1]);
  const total = (key) => answered.reduce((sum, entry) => sum + entry[key], 0);
  put("median", within(0.5));
  put("slow", within(0.95));
  put("hits", share(total("cached_tokens"), total("prompt_tokens")));

  const table = element("recent");
  table.replaceChildren();
  for (const entry of answered.slice(-ROWS).reverse()) {
    const row = table.insertRow();
    const answer = entry.outcome === "text" ? `${entry.completion_tokens} tokens` : entry.outcome;
    [entry.client, duration(entry.ms), share(entry.cached_tokens, entry.prompt_tokens), answer].forEach((text, column) =>
      Object.assign(row.insertCell(), { textContent: text, className: column === 1 || column === 2 ? "number" : "" }),
    );
  }
  if (!answered.length) Object.assign(table.insertRow().insertCell(), { textContent: "None yet", colSpan: 4 });
}

// Writes only on a change, because a screen reader announces every write to a live region.
function put(id, text) {
  if (element(id).textContent !== (text || "–")) element(id).textContent = text || "–";
}
