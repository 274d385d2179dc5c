// Asks the language server for the plan of next edits, and tells it what the user turned down.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { documentOf, isCurrent, type Offer, wireDocument } from "../offers";
import { isOn } from "../settings";

const MAX_TABS = 20; // The language server looks at no more files than this.

export interface Plan {
  number: number;
  total: number;
  remaining: Offer[]; // It begins with the place that is offered.
  arguments: unknown[]; // They name that offer to the server.
}

interface Reply {
  edits: { command: { arguments: unknown[] } }[];
  plan?: Omit<Plan, "arguments">;
}

export async function fetchPlan(
  client: LanguageClient,
  editor: vscode.TextEditor,
  rulesOnly: boolean,
  token: vscode.CancellationToken,
): Promise<Plan | undefined> {
  await loadTabs();
  const position = client.code2ProtocolConverter.asPosition(editor.selection.active);
  const params = { textDocument: wireDocument(editor.document), position, rulesOnly };
  const reply = await client.sendRequest<Reply>("textDocument/copilotInlineEdit", params, token).catch(() => undefined);
  const plan = reply?.plan && { ...reply.plan, arguments: reply.edits[0].command.arguments };
  const { languageId } = (plan && documentOf(plan.remaining[0])) ?? editor.document;
  return plan?.remaining.every(isCurrent) && isOn(languageId) ? plan : undefined;
}

export async function tell(client: LanguageClient | undefined, command: string, plan: Plan): Promise<void> {
  await client?.sendRequest("workspace/executeCommand", { command, arguments: plan.arguments }).catch(() => undefined);
}

// VS Code loads a tab that it restored only when the user goes to it. Until then, no language server hears of its file.
async function loadTabs(): Promise<void> {
  const loaded = new Set(vscode.workspace.textDocuments.map(({ uri }) => uri.toString()));
  const inputs = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.map(({ input }) => input));
  const files = inputs.filter((input) => input instanceof vscode.TabInputText).slice(0, MAX_TABS);
  const unloaded = files.filter(({ uri }) => !loaded.has(uri.toString()));
  await Promise.allSettled(unloaded.map(({ uri }) => vscode.workspace.openTextDocument(uri)));
}
