// Follows the user's typing, to tell where a rename may be under way. VS Code decides whose a key is before an extension
// hears of the keys before it, so Tab has to be claimed ahead of time, and should be claimed in few places.

import type * as vscode from "vscode";

export class Typing {
  keystrokes = 0;
  isNewWord = false; // The user typed the space or the mark before this word too, so it is no rename.
  private typed = { from: -1, to: -1 };

  record({ rangeOffset, rangeLength, text }: vscode.TextDocumentContentChangeEvent): void {
    this.isNewWord = !rangeLength && (/[^\p{L}\p{N}_]$/u.test(text) || (this.isNewWord && this.wasAt(rangeOffset)));
    this.typed = { from: rangeOffset, to: rangeOffset + text.length };
    this.keystrokes++;
  }

  // Every rename begins with a move to a word. At the start of a line's first word, Tab is more likely to indent.
  hasMovedToWord({ document, selection: { end } }: vscode.TextEditor): boolean {
    const isAfterCode =
      end.character > document.lineAt(document.validatePosition(end)).firstNonWhitespaceCharacterIndex;
    return isAfterCode && !this.wasAt(document.offsetAt(end)) && document.getWordRangeAtPosition(end) !== undefined;
  }

  private wasAt(offset: number): boolean {
    return this.typed.from <= offset && offset <= this.typed.to;
  }
}
