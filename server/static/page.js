// The page's entry point. It sets up the tabs and polls the server's status.

import { callForJson } from "./api.js";
import { clearChatError, setChatRefusal, startChat } from "./chat/chat.js";
import { byId } from "./dom.js";
import { resumeEditor, startEditor } from "./editor/editor.js";
import { showState, showStats } from "./stats.js";
import { restore, saver } from "./storage.js";

const POLL_MS = 2000;
const STATS_TIMEOUT_MS = 10_000;

const tabs = [...document.querySelectorAll('[role="tab"]')];
const [keyField, keyInput] = ["key-field", "key"].map(byId);
const saveTab = saver("tab", () => ({ id: tabs.find((tab) => tab.tabIndex === 0).id }));
let [couldSuggest, couldChat] = [false, false];
let linkKey = history.state?.key ?? null;
let [refreshesBegun, refreshShown] = [0, 0];

function select(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  saveTab();
}

async function refresh() {
  const number = ++refreshesBegun;
  let stats, failure;
  try {
    stats = await callForJson("foretype/v1/stats", undefined, AbortSignal.timeout(STATS_TIMEOUT_MS));
  } catch (error) {
    failure = error;
  }
  if (number < refreshShown) return; // A later request, perhaps with another key, has been answered already.
  keyInput.ariaInvalid = String(Boolean(failure?.isWrongKey));
  if (failure) showFailure(failure);
  else {
    showStats(stats);
    setChatRefusal(stats.no_chat ? `${stats.chat_model} cannot chat. ${stats.no_chat}` : null);
  }
  refreshShown = number;

  const isLoaded = stats?.status === "ok";
  const [canSuggest, canChat] = [isLoaded && !stats.problem, isLoaded && !stats.chat_problem];
  if (canSuggest && !couldSuggest) resumeEditor();
  if (canChat && !couldChat) clearChatError();
  [couldSuggest, couldChat] = [canSuggest, canChat];
}

function showFailure({ status, isWrongKey, message }) {
  if (status !== 401) return showState("failed", status === 403 ? "Refused" : "Offline", message);
  showState("failed", isWrongKey ? "Wrong key" : "Locked", message);
  keyField.hidden = false;
  if (!refreshShown) keyInput.focus(); // Later on, this would take the focus from someone who is typing.
}

// `foretype open` gives the key after a `#`, which a browser never sends. A key may have a `+`, which is no space here.
function takeKeyFromLink() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("key");
  linkKey = given || linkKey;
  if (given || !keyInput.value) keyInput.value = linkKey ?? "";
  if (given !== null) keepLinkKey();
}

// The key leaves the address, but the tab keeps it through a reload.
function keepLinkKey() {
  history.replaceState(linkKey && { key: linkKey }, "", location.pathname + location.search);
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
takeKeyFromLink();
addEventListener("hashchange", () => {
  takeKeyFromLink();
  refresh();
});
addEventListener("popstate", () => location.hash || keepLinkKey());
keyInput.addEventListener("change", () => {
  linkKey = null; // A reload must not bring back a key that the user has replaced.
  keepLinkKey();
  refresh();
});
select(tabs.find((tab) => tab.id === restore("tab").id) ?? tabs[0]);
startEditor(refresh);
startChat(refresh);
poll();
