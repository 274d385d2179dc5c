// Starts `foretype-lsp`, and asks it for no suggestions in the languages that the user has turned off.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import * as os from "node:os";
import * as vscode from "vscode";
import { LanguageClient, RevealOutputChannelOn, ShowMessageNotification, State } from "vscode-languageclient/node";
import type { Task } from "./chat/chat";
import { answer } from "./edits/facts";
import type { NextEdits } from "./edits/nextEdit";
import { NOT_RUNNING, show } from "./messages";
import type { Programs } from "./programs";
import { isOn, serverArguments } from "./settings";
import type { Status } from "./status";

const SCHEMES = ["file", "untitled", "vscode-notebook-cell"];
const KINDS = { 1: "showErrorMessage", 2: "showWarningMessage" } as const; // by LSP's message types

export async function startClient(
  programs: Programs,
  log: vscode.LogOutputChannel,
  report: (status: Status) => void,
  runTask: (task: Task) => Promise<void>,
  nextEdits: NextEdits,
): Promise<LanguageClient | undefined> {
  const executable = programs.languageServer;
  let first: ChildProcess | undefined;
  try {
    first = await startProcess(executable);
  } catch (error) {
    const message = programs.reportFailure(error as NodeJS.ErrnoException);
    log.error(message);
    report({ state: "error", message });
    return undefined;
  }
  const nextProcess = async (): Promise<ChildProcess> => {
    const started = first ?? (await startProcess(executable)); // After a crash, a new process is started.
    first = undefined;
    return started;
  };
  const client: LanguageClient = new LanguageClient("foretype", "Foretype", nextProcess, {
    documentSelector: SCHEMES.map((scheme) => ({ scheme })),
    outputChannel: log,
    revealOutputChannelOn: RevealOutputChannelOn.Never,
    // `sendCursor` starts the warm-ups instead, because it skips the languages that are turned off.
    initializationOptions: {
      statusNotifications: true,
      warmOnOpen: false,
      editsOtherFiles: true,
      showsPlans: true,
      finishesRefactors: true,
      asksForInstruction: true,
      asksBeforeDownload: true,
    },
    middleware: {
      provideInlineCompletionItems: async (document, position, context, token) => {
        const isInvoked = context.triggerKind === vscode.InlineCompletionTriggerKind.Invoke;
        const isWanted = nextEdits.allowsGhostText(isInvoked) && isOn(document.languageId);
        const items = isWanted ? await suggest(client, document, position, context, token) : undefined;
        return nextEdits.allowsGhostText(false) ? items : undefined; // A plan may have come in the meantime.
      },
      executeCommand: (command, args, next) =>
        command === "foretype.chatTask" ? runTask(args[0]) : next(command, args),
    },
  });
  client.onNotification(ShowMessageNotification.type, ({ type, message }) => {
    void show(KINDS[type as 1 | 2] ?? "showInformationMessage", message);
  });
  client.onNotification("foretype/status", report);
  client.onNotification("foretype/planChanged", () => nextEdits.refresh());
  client.onNotification("foretype/pickPackedModel", () => void vscode.commands.executeCommand("foretype.unpackModel"));
  client.onRequest("foretype/ask", answer);
  client.onDidChangeState(({ newState }) => {
    if (newState === State.Stopped) {
      report({ state: "error", message: NOT_RUNNING });
    }
  });
  await client.start().catch((error) => log.error(String(error))); // The library has already shown the error.
  return client;
}

export function sendCursor(client: LanguageClient | undefined, editor: vscode.TextEditor | undefined): void {
  const isWanted = editor && SCHEMES.includes(editor.document.uri.scheme) && isOn(editor.document.languageId);
  if (client?.isRunning() && isWanted) {
    const params = client.code2ProtocolConverter.asTextDocumentPositionParams(editor.document, editor.selection.active);
    void client.sendNotification("foretype/cursor", params);
  }
}

async function startProcess(executable: string): Promise<ChildProcess> {
  // Run from the home folder. In the workspace, a relative path (or on Windows a bare name) could run a repository's file.
  const child = spawn(executable, ["--stdio", ...serverArguments()], { cwd: os.homedir(), windowsHide: true });
  await once(child, "spawn");
  return child;
}

// Sends the same request as the library would, but adds the editor's indentation settings.
async function suggest(
  client: LanguageClient,
  document: vscode.TextDocument,
  position: vscode.Position,
  context: vscode.InlineCompletionContext,
  token: vscode.CancellationToken,
): Promise<vscode.InlineCompletionItem[] | vscode.InlineCompletionList | undefined> {
  const options = vscode.window.visibleTextEditors.find((editor) => editor.document === document)?.options;
  const params = {
    ...client.code2ProtocolConverter.asInlineCompletionParams(document, position, context),
    formattingOptions: options && { tabSize: options.indentSize, insertSpaces: options.insertSpaces },
  };
  try {
    const list = await client.sendRequest<{ items: [] }>("textDocument/inlineCompletion", params, token);
    return await client.protocol2CodeConverter.asInlineCompletionResult(list, token);
  } catch (error) {
    if ((error as { code?: number }).code !== -32800) {
      client.outputChannel.error(String(error)); // -32800 (RequestCancelled) only means that a newer request came.
    }
    return undefined;
  }
}
