// An edit that the language server offers is for one version of one document, and is applied to no other.

import * as vscode from "vscode";

export interface WireRange {
  start: { line: number; character: number };
  end: { line: number; character: number };
}

export interface Offer {
  textDocument: { uri: string; version?: number };
  range: WireRange;
  text: string;
  lines?: string[]; // A file that was not open has no version, so the offer names the lines that it is for.
  kind?: "blank" | "import";
  title?: string;
}

export function rangeOf({ start, end }: WireRange): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

export function wireRange({ start, end }: vscode.Range): WireRange {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}

export function wireDocument({ uri, version }: vscode.TextDocument): { uri: string; version: number } {
  return { uri: uri.toString(), version };
}

export function loaded({ uri }: Offer["textDocument"]): vscode.TextDocument | undefined {
  const wanted = vscode.Uri.parse(uri).toString();
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}

// Gives the offer's document, unless that has been changed or is not loaded.
export function documentOf(offer: Partial<Offer> & Pick<Offer, "textDocument">): vscode.TextDocument | undefined {
  const { textDocument, lines, range } = offer;
  const document = loaded(textDocument);
  if (!document || !lines || !range) {
    return document?.version === textDocument.version ? document : undefined;
  }
  const isSame =
    range.end.line < document.lineCount &&
    lines.every((line, at) => document.lineAt(range.start.line + at).text === line);
  return isSame ? document : undefined;
}

export function isCurrent(offer: Offer): boolean {
  return documentOf(offer) !== undefined || (offer.lines !== undefined && !loaded(offer.textDocument));
}

// Loads the files that were not open, without showing them.
export async function load(offers: Offer[]): Promise<void> {
  const uris = new Set(offers.filter(({ lines }) => lines).map(({ textDocument }) => textDocument.uri));
  await Promise.allSettled([...uris].map((uri) => vscode.workspace.openTextDocument(vscode.Uri.parse(uri))));
}

// Applies the offer as one undo step. VS Code itself refuses it if a keystroke overtakes it.
export async function apply(editor: vscode.TextEditor, offer: Offer): Promise<boolean> {
  return (
    documentOf(offer) === editor.document && editor.edit((builder) => builder.replace(rangeOf(offer.range), offer.text))
  );
}

// Applies all the offers as one undo step, or none of them. They may be for several documents, and none is saved.
export async function applyAll(offers: Offer[]): Promise<boolean> {
  await load(offers);
  const edit = new vscode.WorkspaceEdit();
  for (const { textDocument, range, text } of offers) {
    edit.replace(vscode.Uri.parse(textDocument.uri), rangeOf(range), text);
  }
  return offers.every(documentOf) && vscode.workspace.applyEdit(edit);
}
