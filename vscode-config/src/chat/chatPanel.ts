// The chat view. The conversation is kept here, and `media/chat.js` only shows it.

import * as vscode from "vscode";
import { type Button, buttonsFor, plain, press, withFlagExplained } from "../messages";
import { type Chat, type NamedFile, type Piece, placeIn, type Task } from "./chat";
import { insertCode } from "./insertion";

interface Round {
  question: string;
  answer: string;
  note: string; // what the server is doing, what it was sent, or why it failed
  buttons?: Button[]; // the ways to mend a failure
  sent?: string; // the question with its code, once it has been answered
}

type Message =
  | { kind: "send"; question: string }
  | { kind: "copy" | "insert"; code: string }
  | { kind: "mend"; round: number; button: number }
  | { kind: "ready" | "stop" | "clear" | "undo" | "files" };

export class ChatPanel implements vscode.WebviewViewProvider {
  static readonly id = "foretype.chatView";
  private view: vscode.WebviewView | undefined;
  private readonly rounds: Round[] = [];
  private readonly cleared: Round[][] = []; // the conversations that Undo brings back, the latest last
  private asking: vscode.CancellationTokenSource | undefined;

  constructor(
    private readonly media: vscode.Uri,
    private readonly chat: Chat,
    private readonly listFiles: () => Promise<NamedFile[]>,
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
      <p id="welcome">Ask about your code. The model sees what you have selected in the editor, and the files that you name with @.</p>
      <div id="files" role="listbox" aria-label="Files" hidden></div>
      <textarea id="question" rows="3" aria-label="Message" aria-controls="files" placeholder="Ask a question. Type @ to add a file."></textarea>
      <div><button id="send">Send</button> <button id="stop">Stop</button> <button id="clear">Clear</button> <button id="undo" hidden>Undo Clear</button></div>
      <script type="module" src="${url("chat.js")}"></script>`;
    webview.onDidReceiveMessage((message: Message) => this.handle(message));
    view.onDidDispose(() => (this.view = undefined));
  }

  private async handle(message: Message): Promise<unknown> {
    switch (message.kind) {
      case "send": {
        const editor = vscode.window.activeTextEditor;
        const place = editor && !editor.selection.isEmpty ? placeIn(editor.document, editor.selection) : {};
        return this.ask({ task: "ask", instruction: message.question, ...place }, message.question);
      }
      case "copy":
        return vscode.env.clipboard.writeText(message.code);
      case "insert":
        return insertCode(message.code);
      case "mend":
        return press(this.rounds[message.round]?.buttons?.[message.button]);
      case "files":
        return this.view?.webview.postMessage({ files: await this.listFiles() });
      case "stop":
        this.asking?.cancel();
        break;
      case "clear":
        this.asking?.cancel();
        if (this.rounds.length) {
          this.cleared.push(this.rounds.splice(0));
        }
        break;
      case "undo":
        this.rounds.unshift(...(this.cleared.pop() ?? []));
    }
    return this.draw();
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
    this.draw();
    await vscode.commands.executeCommand(`${ChatPanel.id}.focus`);
    try {
      const onPiece = ({ text, status }: Piece) => update({ answer: round.answer + text, note: status });
      const { text, question: sent, sources } = await this.chat({ ...task, history }, onPiece, asking.token);
      update({ answer: text, sent, note: sources.length ? `Read ${sources.join(", ")}` : "" });
    } catch (error) {
      const message = asking.token.isCancellationRequested ? "Stopped." : withFlagExplained((error as Error).message);
      update({ note: plain(message), buttons: buttonsFor(message) });
    }
    this.asking = this.asking === asking ? undefined : this.asking;
    this.draw();
  }

  private draw(): void {
    const rounds = this.rounds.map(({ sent, ...shown }) => shown);
    void this.view?.webview.postMessage({ rounds, isAsking: Boolean(this.asking), canUndo: this.cleared.length > 0 });
  }
}
