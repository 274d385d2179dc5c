// Runs the chat actions on a selection. A change is shown as a diff, and applied only when the user says so.

import * as vscode from "vscode";
import { showError } from "../messages";
import { apply, documentOf, loaded, type Offer, rangeOf } from "../offers";
import { type Answer, type Chat, type Piece, placeIn, type Task } from "./chat";
import type { ChatPanel } from "./chatPanel";

const PREVIEW = "foretype-preview";
const MOVED = "The file has changed since you asked, so the change was not applied. Ask again.";

export class Actions implements vscode.Disposable {
  private readonly previews = new Map<string, { text: string; change: Offer }>(); // by the query of the preview's URI
  private readonly subscriptions: vscode.Disposable;
  private count = 0;

  constructor(
    private readonly chat: Chat,
    private readonly panel: ChatPanel,
  ) {
    const tasks = ["explain", "document", "fix", "test", "rewrite"] as const;
    this.subscriptions = vscode.Disposable.from(
      ...tasks.map((task) => vscode.commands.registerCommand(`foretype.${task}`, () => this.runOnSelection(task))),
      vscode.commands.registerCommand("foretype.applyChange", () => this.decide(activePreview(), true)),
      vscode.commands.registerCommand("foretype.discardChange", () => this.decide(activePreview(), false)),
      vscode.workspace.registerTextDocumentContentProvider(PREVIEW, {
        provideTextDocumentContent: ({ query }) => this.previews.get(query)?.text,
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === PREVIEW && this.previews.delete(uri.query)),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  async run(task: Task): Promise<void> {
    if (task.task === "explain") {
      return this.panel.ask(task, "Explain the selection.");
    }
    if (task.task === "rewrite") {
      task.instruction ||= await vscode.window.showInputBox({ prompt: "How should the selection change?" });
      if (!task.instruction) {
        return;
      }
    }
    const answer = await this.withProgress(task);
    if (answer?.change) {
      await this.preview(answer.change);
    } else if (answer) {
      const language = task.textDocument && loaded(task.textDocument)?.languageId;
      await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content: answer.text, language }));
    }
  }

  private async runOnSelection(task: Task["task"]): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (!editor || (editor.selection.isEmpty && task !== "fix")) {
      return showError("Select some code first.");
    }
    const { document, selection } = editor;
    if (task !== "fix") {
      return this.run({ task, ...placeIn(document, selection) });
    }
    const onLines = ({ range }: vscode.Diagnostic) =>
      range.start.line <= selection.end.line && selection.start.line <= range.end.line;
    const problem = vscode.languages.getDiagnostics(document.uri).find(onLines);
    if (!problem) {
      return showError("There is no problem here. Put the cursor on a line that has an error or a warning.");
    }
    const range = selection.isEmpty ? problem.range : selection;
    return this.run({ task, instruction: problem.message, ...placeIn(document, range) });
  }

  private withProgress(task: Task): Thenable<Answer | undefined> {
    const options = { location: vscode.ProgressLocation.Notification, title: "Foretype", cancellable: true };
    return vscode.window.withProgress(options, async (progress, token) => {
      let written = 0;
      const report = ({ text, status }: Piece) => {
        written += text.length;
        progress.report({ message: status || `${written} characters` });
      };
      try {
        return await this.chat(task, report, token);
      } catch (error) {
        return token.isCancellationRequested ? undefined : void showError((error as Error).message);
      }
    });
  }

  private async preview(change: Offer & { warning: string }): Promise<void> {
    const document = documentOf(change);
    if (!document) {
      return showError(MOVED);
    }
    const [whole, { start, end }] = [document.getText(), rangeOf(change.range)];
    const text = whole.slice(0, document.offsetAt(start)) + change.text + whole.slice(document.offsetAt(end));
    const uri = vscode.Uri.from({ scheme: PREVIEW, path: document.uri.path, query: String(++this.count) });
    this.previews.set(uri.query, { text, change });
    const title = `${vscode.workspace.asRelativePath(document.uri)} (proposed)`;
    await vscode.commands.executeCommand("vscode.diff", document.uri, uri, title, { preview: false });
    const question = `Foretype: Apply this change? ${change.warning}`;
    const choice = await vscode.window.showInformationMessage(question, "Apply", "Discard");
    if (choice) {
      await this.decide(uri, choice === "Apply");
    }
  }

  private async decide(uri: vscode.Uri | undefined, applies: boolean): Promise<void> {
    const change = uri && this.previews.get(uri.query)?.change;
    if (!change) {
      return;
    }
    if (applies) {
      const document = documentOf(change);
      if (!document || !(await apply(await vscode.window.showTextDocument(document), change))) {
        return showError(MOVED); // The diff stays open, so the model's text can still be copied.
      }
    }
    this.previews.delete(uri.query);
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    await vscode.window.tabGroups.close(tabs.filter((tab) => previewIn(tab)?.query === uri.query));
  }
}

function previewIn(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input;
  return input instanceof vscode.TabInputTextDiff && input.modified.scheme === PREVIEW ? input.modified : undefined;
}

function activePreview(): vscode.Uri | undefined {
  return previewIn(vscode.window.tabGroups.activeTabGroup.activeTab);
}
