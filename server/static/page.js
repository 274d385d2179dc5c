// The page's entry point. It sets up the tabs and polls the server's status.

import { call } from "./api.js";
import { setChatRefusal, startChat } from "./chat.js";
import { ask, startEditor } from "./editor.js";
import { showState, showStats } from "./stats.js";

const POLL_MS = 2000;
const tabs = [...document.querySelectorAll('[role="tab"]')];
let wasReady = false;

function select(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

async function refresh() {
  let stats;
  try {
    stats = await (await call("foretype/v1/stats", undefined, AbortSignal.timeout(10_000))).json();
  } catch (error) {
    wasReady = false;
    if (error.status === 401) document.getElementById("key-field").hidden = false;
    return showState("failed", error.status === 401 ? "Locked" : "Offline", error.message);
  }
  showStats(stats);
  setChatRefusal(stats.no_chat ? `${stats.chat_model} cannot chat. ${stats.no_chat}` : null);
  if (stats.status === "ok" && !wasReady) ask();
  wasReady = stats.status === "ok";
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

tabs.forEach((tab, index) => {
  tab.addEventListener("click", () => select(tab));
  tab.addEventListener("keydown", ({ key }) => {
    const target = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 }[key];
    if (target === undefined) return;
    select(tabs.at(target));
    tabs.at(target).focus();
  });
});
document.getElementById("key").addEventListener("change", refresh);
startEditor(refresh);
startChat(refresh);
poll();
