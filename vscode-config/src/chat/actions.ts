// Runs the chat actions. The language server takes an empty selection to mean the function around it.
// A change is shown as a diff, and applied only when the user says so.

import * as vscode from "vscode";
import { plain, showError } from "../messages";
import { documentOf, loaded, type Offer, rangeOf } from "../offers";
import { type Answer, type Chat, type Piece, placeIn, type Task } from "./chat";
import type { ChatPanel } from "./chatPanel";

const PREVIEW = "foretype-preview";

interface Preview {
  uri: vscode.Uri;
  file: vscode.Uri;
  before: string; // the file's text, which the change is for
  after: string;
  change: Offer;
}

export class Actions implements vscode.Disposable {
  private readonly previews = new Map<string, Preview>(); // those that are open, by the query of their URI
  private readonly decided = new WeakSet<Preview>(); // A question stays on show after the diff's buttons answer it.
  private readonly subscriptions: vscode.Disposable;
  private count = 0;

  constructor(
    private readonly chat: Chat,
    private readonly panel: ChatPanel,
  ) {
    const tasks = ["explain", "document", "fix", "test", "rewrite"] as const;
    this.subscriptions = vscode.Disposable.from(
      ...tasks.map((task) => vscode.commands.registerCommand(`foretype.${task}`, () => this.runOnSelection(task))),
      vscode.commands.registerCommand("foretype.applyChange", () => this.decideActive(true)),
      vscode.commands.registerCommand("foretype.discardChange", () => this.decideActive(false)),
      vscode.workspace.registerTextDocumentContentProvider(PREVIEW, {
        provideTextDocumentContent: ({ query }) => this.previews.get(query)?.after,
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === PREVIEW && this.previews.delete(uri.query)),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  async run(task: Task): Promise<void> {
    const subject = task.range && rangeOf(task.range).isEmpty ? "this function" : "the selection";
    if (task.task === "explain") {
      return this.panel.ask(task, `Explain ${subject}.`);
    }
    if (task.task === "rewrite") {
      task.instruction ||= await vscode.window.showInputBox({ prompt: `How should ${subject} change?` });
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
    if (!editor) {
      return showError("Open a file first. Then select some code, or put the cursor in a function.");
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
        progress.report({ message: plain(status) || `The model is writing (${written} characters so far)` });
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
      return showError("The file was changed or closed while the model wrote, so nothing was applied. Ask again.");
    }
    const [before, { start, end }] = [document.getText(), rangeOf(change.range)];
    const after = before.slice(0, document.offsetAt(start)) + change.text + before.slice(document.offsetAt(end));
    const uri = vscode.Uri.from({ scheme: PREVIEW, path: document.uri.path, query: String(++this.count) });
    const preview = { uri, file: document.uri, before, after, change };
    this.previews.set(uri.query, preview);
    const name = vscode.workspace.asRelativePath(document.uri);
    await vscode.commands.executeCommand("vscode.diff", document.uri, uri, `${name} (proposed)`, { preview: false });
    const question = plain(`Foretype: Apply this change to ${name}? ${change.warning}`);
    const choice = await vscode.window.showInformationMessage(question, "Apply", "Discard");
    if (choice && !this.decided.has(preview)) {
      await this.decide(preview, choice === "Apply");
    }
  }

  private async decideActive(applies: boolean): Promise<void> {
    const preview = this.previews.get(previewIn(vscode.window.tabGroups.activeTabGroup.activeTab)?.query ?? "");
    if (preview) {
      await this.decide(preview, applies);
    }
  }

  private async decide(preview: Preview, applies: boolean): Promise<void> {
    if (applies && !(await applyPreview(preview))) {
      return; // The diff stays open, so the model's text can still be copied.
    }
    this.decided.add(preview);
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    await vscode.window.tabGroups.close(tabs.filter((tab) => previewIn(tab)?.query === preview.uri.query));
  }
}

// It compares texts and not versions, so it works again once the user has undone an edit, or reopened the file.
async function applyPreview({ file, before, change }: Preview): Promise<boolean> {
  const document = await vscode.workspace.openTextDocument(file).then(undefined, () => undefined);
  const editor = document?.getText() === before ? await vscode.window.showTextDocument(document) : undefined;
  const isSame = editor?.document.getText() === before;
  if (editor && isSame && (await editor.edit((builder) => builder.replace(rangeOf(change.range), change.text)))) {
    return true;
  }
  const name = vscode.workspace.asRelativePath(file);
  showError(
    document && !isSame
      ? `Nothing was applied, because ${name} has changed since the model read it. ` +
          "Ask again, or undo your edits and click the check mark above the diff."
      : `Nothing was applied, because ${name} is gone or cannot be edited.`,
    [],
  );
  return false;
}

function previewIn(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input;
  return input instanceof vscode.TabInputTextDiff && input.modified.scheme === PREVIEW ? input.modified : undefined;
}
