// Passes our language server's questions on to the editor's other ones, and their answers and problems back.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { documentOf, type WireRange, wireDocument, wireRange } from "../offers";
import { hasNextEdits, wantsEdits } from "../settings";

const MAX_RESOLVED = 8; // A fix's edit may be worked out only when it is asked for.
const COMMANDS: Record<string, string> = {
  "textDocument/references": "vscode.executeReferenceProvider",
  "textDocument/definition": "vscode.executeDefinitionProvider",
  "textDocument/implementation": "vscode.executeImplementationProvider",
};

const run = vscode.commands.executeCommand;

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
  const uri = vscode.Uri.parse(question.uri);
  const position = new vscode.Position(question.position.line, question.position.character);
  if (question.method === "textDocument/codeAction") {
    return { actions: await quickFixes(uri, position) };
  }
  const found = await run<(vscode.Location | vscode.LocationLink)[]>(COMMANDS[question.method], uri, position);
  const locations = found.map((place) =>
    "uri" in place ? place : { uri: place.targetUri, range: place.targetSelectionRange ?? place.targetRange },
  );
  return { locations: locations.map(({ uri, range }) => ({ uri: uri.toString(), range: wireRange(range) })) };
}

async function quickFixes(uri: vscode.Uri, position: vscode.Position): Promise<object[]> {
  const range = vscode.languages.getDiagnostics(uri).find(({ range }) => range.start.isEqual(position))?.range;
  const actions =
    range && (await run<vscode.CodeAction[]>("vscode.executeCodeActionProvider", uri, range, "quickfix", MAX_RESOLVED));
  const wireEdit = ({ range, newText }: vscode.TextEdit) => ({ range: wireRange(range), newText });
  return (actions ?? []).map(({ kind, isPreferred, disabled, command, edit }) => {
    const files = (edit?.entries() ?? []).map(([file, edits]) => [file.toString(), edits.map(wireEdit)]);
    const rest = { command: command && { command: command.command }, edit: { changes: Object.fromEntries(files) } };
    return { kind: kind?.value, isPreferred, disabled, ...rest };
  });
}

export function sendProblems(client: LanguageClient | undefined, { uris }: vscode.DiagnosticChangeEvent): void {
  const document = vscode.window.activeTextEditor?.document;
  const hasChanged = uris.some((uri) => uri.toString() === document?.uri.toString());
  if (client?.isRunning() && document && hasChanged && wantsEdits(document)) {
    // VS Code counts severities from 0, and LSP from 1.
    const problems = vscode.languages
      .getDiagnostics(document.uri)
      .map(({ range, severity, message }) => ({ range: wireRange(range), severity: severity + 1, message }));
    void client.sendNotification("foretype/problems", { textDocument: wireDocument(document), problems });
  }
}
