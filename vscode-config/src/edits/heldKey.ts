// A key that waits to learn whether there is a plan. An extension cannot hold back the keys that are typed after it,
// so it follows its place in the text instead.

import * as vscode from "vscode";

export class HeldKey implements vscode.Disposable {
  private readonly version: number;
  private readonly subscription: vscode.Disposable;
  private offset: number;
  private static indentation = ""; // It is being inserted for an earlier Tab, so a later Tab belongs after it.

  constructor(private readonly editor: vscode.TextEditor) {
    this.version = editor.document.version;
    this.offset = editor.document.offsetAt(editor.selection.active);
    this.subscription = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      for (const { rangeOffset, rangeLength, text } of document === editor.document ? contentChanges : []) {
        if (rangeOffset < this.offset || (rangeOffset === this.offset && text === HeldKey.indentation)) {
          this.offset = Math.max(rangeOffset, this.offset - rangeLength) + text.length;
        }
      }
    });
  }

  dispose(): void {
    this.subscription.dispose();
  }

  // Does what the key would have done, which is the editor's `command`.
  async release(command: string): Promise<void> {
    const { document, options } = this.editor;
    if (command !== "tab") {
      return document.version === this.version ? vscode.commands.executeCommand(command) : undefined;
    }
    // VS Code refuses an edit that a keystroke overtakes, and the edit is then made again for the new version.
    for (let version = 0, isDone = false; !isDone && version !== document.version; ) {
      version = document.version;
      const [position, size] = [document.positionAt(this.offset), Number(options.indentSize)];
      HeldKey.indentation = options.insertSpaces ? " ".repeat(size - (position.character % size)) : "\t";
      isDone = await this.editor.edit((builder) => builder.insert(position, HeldKey.indentation));
    }
  }
}
