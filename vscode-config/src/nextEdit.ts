// Asks for the next edit when the typing pauses, and draws it in place. Tab jumps to it and then accepts it.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { apply, documentOf, rangeOf, type Offer } from "./offers";
import { hasNextEdits, isOn } from "./settings";

const PAUSE_MS = 300;
const HOLD_TAB_MS = 500; // After an acceptance, a Tab waits this long for the next offer, rather than indent.

interface NextEdit extends Offer {
  command: { command: string; arguments: unknown[] };
}

const color = (id: string) => new vscode.ThemeColor(id);

export class NextEdits implements vscode.Disposable {
  private readonly removed = vscode.window.createTextEditorDecorationType({
    textDecoration: "line-through",
    backgroundColor: color("diffEditor.removedTextBackground"),
    after: { backgroundColor: color("diffEditor.insertedTextBackground"), color: color("editor.foreground") },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: { color: color("editorGhostText.foreground"), fontStyle: "italic", margin: "0 0 0 2em" },
  });
  private readonly subscriptions: vscode.Disposable[];
  private offer: NextEdit | undefined;
  private asking: vscode.CancellationTokenSource | undefined;
  private timer: NodeJS.Timeout | undefined;
  private tabs = Promise.resolve(); // Each Tab is handled once the one before it has brought the next offer.
  private isAccepting = false;

  constructor(private readonly client: () => LanguageClient | undefined) {
    this.subscriptions = [
      this.removed,
      this.hint,
      vscode.commands.registerCommand("foretype.acceptEdit", () => (this.tabs = this.tabs.then(() => this.tab()).catch(() => {}))),
      vscode.commands.registerCommand("foretype.rejectEdit", () => this.reject()),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        const isOurs = document === vscode.window.activeTextEditor?.document;
        if (contentChanges.length && isOurs && !this.isAccepting) {
          this.askAfterPause();
        } else if (this.offer && !documentOf(this.offer)) {
          this.show(undefined);
        }
      }),
      vscode.window.onDidChangeActiveTextEditor(() => (this.offer ? this.draw() : this.askAfterPause())),
      vscode.window.onDidChangeTextEditorSelection(() => this.offer && this.draw()),
    ];
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.subscriptions.forEach((one) => one.dispose());
  }

  private askAfterPause(): void {
    this.show(undefined);
    this.timer = setTimeout(() => void this.ask(), PAUSE_MS);
  }

  private async ask(): Promise<void> {
    const [client, editor] = [this.client(), vscode.window.activeTextEditor];
    if (!client?.isRunning() || !editor || !hasNextEdits() || !isOn(editor.document.languageId)) {
      return;
    }
    const { token } = (this.asking = new vscode.CancellationTokenSource());
    const { uri, version } = editor.document;
    const position = client.code2ProtocolConverter.asPosition(editor.selection.active);
    const params = { textDocument: { uri: uri.toString(), version }, position };
    const reply = await client
      .sendRequest<{ edits: NextEdit[] }>("textDocument/copilotInlineEdit", params, token)
      .catch(() => undefined);
    const offer = reply?.edits[0];
    const document = offer && documentOf(offer);
    if (!token.isCancellationRequested) {
      this.show(document && isOn(document.languageId) ? offer : undefined);
    }
  }

  private async tab(): Promise<void> {
    const [offer, editor] = [this.offer, vscode.window.activeTextEditor];
    const document = offer && documentOf(offer);
    if (!offer || !document) {
      return this.show(undefined);
    }
    const range = rangeOf(offer.range);
    if (!editor || !isAt(editor, offer)) {
      const shown = await vscode.window.showTextDocument(document, { selection: new vscode.Range(range.start, range.start) });
      shown.revealRange(range, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      return this.draw();
    }
    this.isAccepting = true;
    try {
      this.show(undefined);
      const start = document.offsetAt(range.start);
      if (await apply(editor, offer)) {
        const end = document.positionAt(start + offer.text.length);
        editor.selection = new vscode.Selection(end, end);
        void this.client()?.sendRequest("workspace/executeCommand", offer.command);
        await Promise.race([this.ask(), new Promise((resolve) => setTimeout(resolve, HOLD_TAB_MS))]);
      }
    } finally {
      this.isAccepting = false;
      this.draw();
    }
  }

  private reject(): void {
    const params = { command: "foretype.rejectedEdit", arguments: this.offer?.command.arguments };
    void this.client()?.sendRequest("workspace/executeCommand", params);
    this.show(undefined);
  }

  private show(offer: NextEdit | undefined): void {
    clearTimeout(this.timer);
    this.asking?.cancel();
    this.offer = offer;
    this.draw();
  }

  private draw(): void {
    const [offer, active] = [this.offer, vscode.window.activeTextEditor];
    const document = offer && documentOf(offer);
    const hasTab = Boolean(offer && document && active && !meansIndent(active, offer));
    void vscode.commands.executeCommand("setContext", "foretype.hasEdit", Boolean(document));
    void vscode.commands.executeCommand("setContext", "foretype.editHasTab", hasTab || this.isAccepting);
    for (const editor of vscode.window.visibleTextEditors) {
      editor.setDecorations(this.removed, offer && editor.document === document ? [inPlace(offer)] : []);
      editor.setDecorations(this.hint, offer && document && editor === active && hasTab ? [hintFor(editor, offer, document)] : []);
    }
  }
}

function isAt({ document, selection, visibleRanges }: vscode.TextEditor, offer: Offer): boolean {
  const { start, end } = offer.range;
  const isOnScreen = visibleRanges.some((visible) => visible.start.line <= end.line && start.line <= visible.end.line);
  return document === documentOf(offer) && start.line <= selection.active.line && selection.active.line <= end.line && isOnScreen;
}

// In a line's indentation Tab indents, unless a jump has put the cursor there.
function meansIndent({ document, selection }: vscode.TextEditor, offer: Offer): boolean {
  const hasJumped = document === documentOf(offer) && selection.active.isEqual(rangeOf(offer.range).start);
  return !hasJumped && selection.active.character <= document.lineAt(selection.active).firstNonWhitespaceCharacterIndex;
}

// A decoration has one line, so line breaks are drawn as marks. The hover has the text as it will be.
function inPlace({ range, text }: Offer): vscode.DecorationOptions {
  const contentText = text.replace(/\r?\n[ \t]*/g, " ⏎ ").replace(/[ \t]/g, "\u00a0");
  const hoverMessage = text.includes("\n") ? new vscode.MarkdownString().appendCodeblock(text) : undefined;
  return { range: rangeOf(range), hoverMessage, renderOptions: { after: { contentText } } };
}

function hintFor(editor: vscode.TextEditor, offer: Offer, document: vscode.TextDocument): vscode.DecorationOptions {
  const { end } = editor.document.lineAt(editor.selection.active).range;
  const line = offer.range.start.line;
  const place =
    editor.document === document ? `on line ${line + 1} ${line < end.line ? "↑" : "↓"}` : `in ${vscode.workspace.asRelativePath(document.uri)}`;
  const contentText = isAt(editor, offer) ? "Tab to accept" : `Tab to jump to the edit ${place}`;
  return { range: new vscode.Range(end, end), renderOptions: { after: { contentText } } };
}
