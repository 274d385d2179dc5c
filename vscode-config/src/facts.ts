// Passes our language server's questions on to the editor's other ones, and their answers and problems back.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { documentOf, wireRange, type WireRange } from "./offers";
import { hasNextEdits, isOn } from "./settings";

const MAX_RESOLVED = 8; // A fix's edit may be worked out only when it is asked for.
const COMMANDS: Record<string, string> = {
  "textDocument/references": "vscode.executeReferenceProvider",
  "textDocument/definition": "vscode.executeDefinitionProvider",
  "textDocument/implementation": "vscode.executeImplementationProvider",
};

interface Question {
  method: string;
  textDocument: { uri: string; version: number }; // The question holds only for this version.
  uri: string;
  position: WireRange["start"];
}

export async function answer(question: Question): Promise<object | null> {
  const document = documentOf(question);
  if (!document || !hasNextEdits()) {
    return null;
  }
  const [uri, position] = [vscode.Uri.parse(question.uri), new vscode.Position(question.position.line, question.position.character)];
  if (question.method === "textDocument/codeAction") {
    return { actions: await quickFixes(uri, position) };
  }
  const found = await vscode.commands.executeCommand<(vscode.Location | vscode.LocationLink)[]>(COMMANDS[question.method], uri, position);
  const locations = found.map((one) => ("uri" in one ? one : { uri: one.targetUri, range: one.targetSelectionRange ?? one.targetRange }));
  return { locations: locations.map(({ uri, range }) => ({ uri: uri.toString(), range: wireRange(range) })) };
}

async function quickFixes(uri: vscode.Uri, position: vscode.Position): Promise<object[]> {
  const problem = vscode.languages.getDiagnostics(uri).find(({ range }) => range.start.isEqual(position));
  const actions = problem && (await vscode.commands.executeCommand<vscode.CodeAction[]>("vscode.executeCodeActionProvider", uri, problem.range, "quickfix", MAX_RESOLVED));
  return (actions ?? []).map(({ kind, isPreferred, disabled, command, edit }) => {
    const files = (edit?.entries() ?? []).map(([file, edits]) => [file.toString(), edits.map(({ range, newText }) => ({ range: wireRange(range), newText }))]);
    return { kind: kind?.value, isPreferred, disabled, command: command && { command: command.command }, edit: { changes: Object.fromEntries(files) } };
  });
}

export function sendProblems(client: LanguageClient | undefined, { uris }: vscode.DiagnosticChangeEvent): void {
  const document = vscode.window.activeTextEditor?.document;
  if (client?.isRunning() && document && hasNextEdits() && isOn(document.languageId) && uris.some((uri) => uri.toString() === document.uri.toString())) {
    // VS Code counts severities from 0, and LSP from 1.
    const problems = vscode.languages.getDiagnostics(document.uri).map(({ range, severity, message }) => ({ range: wireRange(range), severity: severity + 1, message }));
    void client.sendNotification("foretype/problems", { textDocument: { uri: document.uri.toString(), version: document.version }, problems });
  }
}
