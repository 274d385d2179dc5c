// Draws a plan's next place in the text, and a hint beside the cursor that says what the keys will do.

import * as vscode from "vscode";
import { documentOf, type Offer, rangeOf } from "../offers";

const color = (id: string) => new vscode.ThemeColor(id);

export class PlanView implements vscode.Disposable {
  private readonly place = vscode.window.createTextEditorDecorationType({
    textDecoration: "line-through",
    backgroundColor: color("diffEditor.removedTextBackground"),
    after: { backgroundColor: color("diffEditor.insertedTextBackground"), color: color("editor.foreground") },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: { color: color("editorGhostText.foreground"), fontStyle: "italic", margin: "0 0 0 2em" },
  });

  dispose(): void {
    this.place.dispose();
    this.hint.dispose();
  }

  draw(offer: Offer | undefined, hint: string): void {
    for (const editor of vscode.window.visibleTextEditors) {
      editor.setDecorations(this.place, offer && editor.document === documentOf(offer) ? [inPlace(offer)] : []);
      const isActive = editor === vscode.window.activeTextEditor;
      editor.setDecorations(this.hint, hint && isActive ? [afterCursorLine(editor, hint)] : []);
    }
  }
}

// Says where a jump would go, such as "line 3" or "lib/prices.py".
export function whereIs(offer: Offer, editor: vscode.TextEditor): string {
  const uri = vscode.Uri.parse(offer.textDocument.uri);
  return editor.document === documentOf(offer)
    ? `line ${offer.range.start.line + 1}`
    : vscode.workspace.asRelativePath(uri);
}

// A decoration has one line, so line breaks are drawn as marks. The hover has the text as it will be.
function inPlace({ range, text }: Offer): vscode.DecorationOptions {
  const contentText = text.replace(/\r?\n[ \t]*/g, " ⏎ ").replace(/[ \t]/g, "\u00a0");
  const hoverMessage = text.includes("\n") ? new vscode.MarkdownString().appendCodeblock(text) : undefined;
  return { range: rangeOf(range), hoverMessage, renderOptions: { after: { contentText } } };
}

function afterCursorLine({ document, selection }: vscode.TextEditor, contentText: string): vscode.DecorationOptions {
  const { end } = document.lineAt(document.validatePosition(selection.active)).range;
  return { range: new vscode.Range(end, end), renderOptions: { after: { contentText } } };
}
