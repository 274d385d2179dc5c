// Wires the commands, the status bar and the language client together.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { Actions } from "./chat/actions";
import { chatThrough, listFiles } from "./chat/chat";
import { ChatPanel } from "./chat/chatPanel";
import { sendCursor, startClient } from "./client";
import { sendProblems } from "./edits/facts";
import { NextEdits } from "./edits/nextEdit";
import { NOT_RUNNING, plain, showError } from "./messages";
import { pickModel, unpackModel } from "./models";
import { Programs } from "./programs";
import { isOn, toggle } from "./settings";
import { type Status, StatusItem } from "./status";

let client: LanguageClient | undefined;
let restarting = Promise.resolve();

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Foretype", { log: true });
  const checks = vscode.window.createOutputChannel("Foretype Checks");
  const status = new StatusItem("foretype.menu");
  const programs = new Programs(context);
  const chat = chatThrough(() => client);
  const panel = new ChatPanel(vscode.Uri.joinPath(context.extensionUri, "media"), chat, () => listFiles(client));
  const actions = new Actions(chat, panel);
  const nextEdits = new NextEdits(() => client);

  const report = (news: Status): void => {
    status.set(news);
    if (news.state === "ready") {
      sendCursor(client, vscode.window.activeTextEditor);
    }
  };
  const restart = (): Promise<void> =>
    (restarting = restarting.then(async () => {
      await stop();
      status.set({ state: "loading", message: "Starting" });
      programs.offerInTerminals();
      client = await startClient(programs, log, report, (task) => actions.run(task), nextEdits);
    }));

  context.subscriptions.push(
    log,
    checks,
    status,
    actions,
    nextEdits,
    vscode.window.registerWebviewViewProvider(ChatPanel.id, panel),
    vscode.commands.registerCommand("foretype.chat", () => vscode.commands.executeCommand(`${ChatPanel.id}.focus`)),
    vscode.commands.registerCommand("foretype.menu", () => showMenu(status.current)),
    vscode.commands.registerCommand("foretype.pickModel", () => withClient(pickModel)),
    vscode.commands.registerCommand("foretype.unpackModel", () => withClient(unpackModel)),
    vscode.commands.registerCommand("foretype.openSettingsFile", () => withClient(openSettingsFile)),
    vscode.commands.registerCommand("foretype.doctor", () => programs.showDoctor(checks)),
    vscode.commands.registerCommand("foretype.typeInTerminal", (command) => programs.typeInTerminal(command)),
    vscode.commands.registerCommand("foretype.restart", restart),
    vscode.commands.registerCommand("foretype.showLog", () => log.show()),
    vscode.commands.registerCommand("foretype.toggleLanguage", toggleLanguage),
    vscode.commands.registerCommand("foretype.trigger", () =>
      vscode.commands.executeCommand("editor.action.inlineSuggest.trigger"),
    ),
    vscode.window.onDidChangeTextEditorSelection((event) => sendCursor(client, event.textEditor)),
    vscode.window.onDidChangeActiveTextEditor((editor) => {
      status.draw();
      sendCursor(client, editor);
    }),
    vscode.languages.onDidChangeDiagnostics((event) => sendProblems(client, event)),
    vscode.workspace.onDidOpenTextDocument(() => status.draw()), // This also fires when a document's language changes.
    vscode.workspace.onDidChangeConfiguration((event) => {
      status.draw();
      if (event.affectsConfiguration("foretype.executable") || event.affectsConfiguration("foretype.server")) {
        void restart();
      }
    }),
  );
  void restart();
}

export function deactivate(): Promise<void> {
  return restarting.then(stop);
}

async function stop(): Promise<void> {
  const old = client;
  client = undefined;
  await old?.dispose().catch(() => undefined); // `dispose` rejects if the client never started.
}

async function toggleLanguage(): Promise<void> {
  const language = vscode.window.activeTextEditor?.document.languageId;
  if (language !== undefined) {
    await toggle(language);
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  }
}

async function withClient(work: (client: LanguageClient) => Promise<void>): Promise<void> {
  await restarting;
  if (!client?.isRunning()) {
    return showError(NOT_RUNNING);
  }
  await work(client).catch((error: Error) => showError(error.message));
}

async function openSettingsFile(client: LanguageClient): Promise<void> {
  const { path } = await client.sendRequest<{ path: string }>("foretype/settingsFile", {});
  await vscode.window.showTextDocument(vscode.Uri.file(path));
}

async function showMenu({ state, message, download }: Status): Promise<void> {
  const language = vscode.window.activeTextEditor?.document.languageId;
  const models = [
    { label: "Change the model...", id: "pickModel" },
    { label: "Use a packed model...", description: "for a machine with no network", id: "unpackModel" },
  ];
  const everyday = [
    ...(language ? [{ label: `Turn ${isOn(language) ? "off" : "on"} for ${language}`, id: "toggleLanguage" }] : []),
    { label: "Switch between suggesting as you type and only when you ask", id: "toggleAskOnly" },
    { label: "Open the chat", id: "chat" },
  ];
  const choices = [
    ...(state === "error" ? [{ label: "Try again", detail: plain(message), id: "restart" }] : []),
    ...(download ? [{ label: "Download the model", detail: download, id: "downloadModel" }] : everyday),
    ...models,
    { label: "Open the settings file", id: "openSettingsFile" },
    { label: "Check for problems", id: "doctor" },
    { label: "Show the log", id: "showLog" },
    { label: "Restart", id: "restart" },
  ];
  const choice = await vscode.window.showQuickPick(choices, { title: "Foretype" });
  await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup"); // Or the status bar keeps the focus.
  if (choice) {
    await vscode.commands.executeCommand(`foretype.${choice.id}`);
  }
}
