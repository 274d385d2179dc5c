// Puts a block of code from the chat into the editor, at the cursor or in place of the selection.

import * as vscode from "vscode";
import { showError } from "../messages";

const NOT_EDITABLE = ["output", "foretype-preview", "git"];

export async function insertCode(code: string): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (!editor || NOT_EDITABLE.includes(editor.document.uri.scheme)) {
    return showError("Open a file, and put the cursor where the code should go. Then click Insert again.");
  }
  // VS Code gives a snippet's lines the indentation of the place where it is inserted.
  const snippet = new vscode.SnippetString().appendText(dedented(code));
  if (await editor.insertSnippet(snippet, withoutMargins(editor))) {
    await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
  } else {
    showError("The code was not inserted, because this file cannot be edited.");
  }
}

function dedented(code: string): string {
  const lines = code.split("\n");
  const depth = Math.min(...lines.map((line) => line.search(/\S/)).filter((column) => column >= 0));
  return lines.map((line) => line.slice(depth)).join("\n");
}

// A selection of whole lines has the first one's indentation and the last one's line break, and both must stay.
function withoutMargins({ document, selection }: vscode.TextEditor): vscode.Range {
  const text = document.getText(selection);
  if (!text.trim()) {
    return selection;
  }
  const start = document.offsetAt(selection.start) + text.search(/\S/);
  return new vscode.Range(document.positionAt(start), document.positionAt(start + text.trim().length));
}
