// The chat view. The conversation is kept here, and `media/chat.js` only shows it.

import * as vscode from "vscode";
import { type Chat, type Piece, placeIn, type Task } from "./chat";

interface Round {
  question: string;
  answer: string;
  note: string; // what the server is doing, what it was sent, or why it failed
  sent?: string; // the question with its code, once it has been answered
}

export class ChatPanel implements vscode.WebviewViewProvider {
  static readonly id = "foretype.chatView";
  private view: vscode.WebviewView | undefined;
  private readonly rounds: Round[] = [];
  private readonly cleared: Round[][] = []; // the conversations that Undo brings back, the latest last
  private asking: vscode.CancellationTokenSource | undefined;

  constructor(
    private readonly media: vscode.Uri,
    private readonly chat: Chat,
  ) {}

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    const { webview } = view;
    const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.media, name));
    webview.options = { enableScripts: true, localResourceRoots: [this.media] };
    webview.html = `<!doctype html>
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${webview.cspSource}; style-src ${webview.cspSource}">
      <link rel="stylesheet" href="${url("chat.css")}">
      <div id="rounds" role="log"></div>
      <textarea id="question" rows="3" aria-label="Message" placeholder="Ask about the selection. Add a file with @path."></textarea>
      <div><button id="send">Send</button> <button id="stop">Stop</button> <button id="clear">Clear</button> <button id="undo" hidden>Undo</button></div>
      <script src="${url("chat.js")}"></script>`;
    webview.onDidReceiveMessage(({ kind, question }: { kind: string; question: string }) => {
      if (kind === "send") {
        const editor = vscode.window.activeTextEditor;
        const place = editor && !editor.selection.isEmpty ? placeIn(editor.document, editor.selection) : {};
        return void this.ask({ task: "ask", instruction: question, ...place }, question);
      }
      if (kind === "stop" || kind === "clear") {
        this.asking?.cancel();
      }
      if (kind === "clear" && this.rounds.length) {
        this.cleared.push(this.rounds.splice(0));
      } else if (kind === "undo") {
        this.rounds.unshift(...(this.cleared.pop() ?? []));
      }
      this.draw();
    });
    view.onDidDispose(() => (this.view = undefined));
  }

  async ask(task: Task, question: string): Promise<void> {
    this.asking?.cancel();
    const asking = new vscode.CancellationTokenSource();
    this.asking = asking;
    const history = this.rounds.flatMap(({ sent, answer }) =>
      sent ? [{ role: "user", text: sent } as const, { role: "assistant", text: answer } as const] : [],
    );
    const round: Round = { question, answer: "", note: "" };
    this.rounds.push(round);
    const update = (news: Partial<Round>) => {
      Object.assign(round, news);
      this.draw();
    };
    await vscode.commands.executeCommand(`${ChatPanel.id}.focus`);
    try {
      const onPiece = ({ text, status }: Piece) => update({ answer: round.answer + text, note: status });
      const { text, question: sent, sources } = await this.chat({ ...task, history }, onPiece, asking.token);
      update({ answer: text, sent, note: sources.length ? `Read ${sources.join(", ")}` : "" });
    } catch (error) {
      update({ note: asking.token.isCancellationRequested ? "Stopped." : (error as Error).message });
    }
    this.asking = this.asking === asking ? undefined : this.asking;
    this.draw();
  }

  private draw(): void {
    const rounds = this.rounds.map(({ question, answer, note }) => ({ question, answer, note }));
    void this.view?.webview.postMessage({ rounds, isAsking: Boolean(this.asking), canUndo: this.cleared.length > 0 });
  }
}
