// An edit that the language server offers is for one version of one document, and is applied to no other.

import * as vscode from "vscode";

export interface WireRange {
  start: { line: number; character: number };
  end: { line: number; character: number };
}

export interface Offer {
  textDocument: { uri: string; version: number };
  range: WireRange;
  text: string;
}

export function rangeOf({ start, end }: WireRange): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

// Gives the offer's document, unless that has been changed or closed.
export function documentOf({ textDocument }: Offer): vscode.TextDocument | undefined {
  const document = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === textDocument.uri);
  return document?.version === textDocument.version ? document : undefined;
}

// Applies the offer as one undo step. VS Code itself refuses it if a keystroke overtakes it.
export async function apply(editor: vscode.TextEditor, offer: Offer): Promise<boolean> {
  return documentOf(offer) === editor.document && editor.edit((builder) => builder.replace(rangeOf(offer.range), offer.text));
}

// Applies all the offers as one undo step, or none of them. They may be for several documents.
export async function applyAll(offers: Offer[]): Promise<boolean> {
  const edit = new vscode.WorkspaceEdit();
  offers.forEach(({ textDocument, range, text }) => edit.replace(vscode.Uri.parse(textDocument.uri), rangeOf(range), text));
  return offers.every(documentOf) && vscode.workspace.applyEdit(edit);
}
