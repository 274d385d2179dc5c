// Asks for a plan when the typing pauses, and carries it out key by key. It decides when the keys are the plan's.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { apply, applyAll, documentOf, isCurrent, load, type Offer, rangeOf } from "../offers";
import { wantsEdits } from "../settings";
import { HeldKey } from "./heldKey";
import { fetchPlan, type Plan, tell } from "./plans";
import { PlanView, whereIs } from "./planView";
import { Typing } from "./typing";

const PAUSE_MS = 300;
const PATIENCE_MS = 2000; // A key waits no longer than this for the server's answer.
const DONE_MS = 700; // After the last place, Tabs do nothing until none has come for this long.
const KEYS = "⇧Tab all · Esc skip · ⇧Esc stop";

// In "typing" the text has changed and the answer has not come. In "stepping" the plan's next place is on its way.
type Phase = "idle" | "typing" | "showing" | "stepping" | "done";
type Action = (plan: Plan, editor: vscode.TextEditor) => Promise<void>;

const run = vscode.commands.executeCommand;

export class NextEdits implements vscode.Disposable {
  private readonly view = new PlanView();
  private readonly typing = new Typing();
  private readonly subscriptions: vscode.Disposable;
  private phase: Phase = "idle";
  private plan: Plan | undefined;
  private asking: vscode.CancellationTokenSource | undefined;
  private timer: NodeJS.Timeout | undefined;
  private keys = Promise.resolve(); // Each key is handled once the one before it has brought the next place.
  private landing: vscode.Position | undefined; // A jump or an acceptance has put the cursor here.
  private isApplying = false;

  constructor(private readonly client: () => LanguageClient | undefined) {
    // A key binding's argument is the command that its key would otherwise run.
    const command = (name: string, action: Action) =>
      vscode.commands.registerCommand(name, (args?: { otherwise?: string }) => this.press(action, args?.otherwise));
    this.subscriptions = vscode.Disposable.from(
      this.view,
      command("foretype.acceptEdit", (plan, editor) => this.jumpOrAccept(plan, editor)),
      command("foretype.acceptAllEdits", (plan, editor) => this.acceptAll(plan, editor)),
      command("foretype.rejectEdit", (plan) => this.skip(plan)),
      command("foretype.dismissEdits", (plan) => this.dismiss(plan)),
      vscode.workspace.onDidChangeTextDocument((event) => this.changed(event)),
      vscode.window.onDidChangeActiveTextEditor(() => (this.plan ? this.draw() : this.enter("idle", PAUSE_MS))),
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => this.moved(kind)),
    );
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.subscriptions.dispose();
  }

  // Tells whether ghost text may show. If the user has asked for it, the plan gives way until the next change.
  allowsGhostText(isInvoked: boolean): boolean {
    if (isInvoked) {
      this.enter("idle");
    }
    return this.phase === "idle" || this.phase === "typing";
  }

  // Another language server has answered late. In any other phase, the plan is about to be asked for anyway.
  refresh(): void {
    if (this.phase === "idle" || this.phase === "showing") {
      void this.ask(false);
    }
  }

  private changed({ document, contentChanges: [change] }: vscode.TextDocumentChangeEvent): void {
    if (!change || this.isApplying) {
      return;
    }
    if (document === vscode.window.activeTextEditor?.document) {
      this.typing.record(change);
      this.landing = undefined;
      this.enter(wantsEdits(document) ? "typing" : "idle", PAUSE_MS);
    } else if (this.plan && !this.plan.remaining.every(isCurrent)) {
      this.enter("idle", PAUSE_MS);
    }
  }

  private moved(kind: vscode.TextEditorSelectionChangeKind | undefined): void {
    const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
    if (this.phase === "done" && (kind === Keyboard || kind === Mouse)) {
      this.enter("idle", PAUSE_MS);
    } else {
      this.draw();
    }
  }

  private press(action: Action, otherwise: string | undefined): Promise<void> {
    const [editor, keystrokes, wasOurs] = [vscode.window.activeTextEditor, this.typing.keystrokes, this.ownsTab()];
    const key = editor && new HeldKey(editor);
    const handle = async (): Promise<void> => {
      if (this.phase === "typing" && !this.meansIndent()) {
        await this.ask(true);
      }
      const active = vscode.window.activeTextEditor;
      if (this.phase === "done") {
        this.enter("done", DONE_MS);
      } else if (this.plan && active && (!otherwise || !this.meansIndent())) {
        const isOvertaken = keystrokes !== this.typing.keystrokes; // The key was meant for an older text.
        await (isOvertaken ? undefined : action(this.plan, active));
      } else if (otherwise && !wasOurs && this.phase !== "stepping") {
        await key?.release(otherwise);
      }
    };
    const handled = this.keys.then(handle).catch(() => this.enter("idle"));
    this.keys = handled.finally(() => key?.dispose());
    return this.keys;
  }

  private async jumpOrAccept(plan: Plan, editor: vscode.TextEditor): Promise<void> {
    const [offer, next] = plan.remaining;
    await load([offer]);
    const [document, range] = [documentOf(offer), rangeOf(offer.range)];
    if (!document) {
      return this.step(false);
    }
    const end = document.offsetAt(range.start) + offer.text.length;
    const landAtEnd = (at: vscode.TextEditor) => this.land(at, document.positionAt(end));
    if (offer.kind === "import") {
      await this.applying(() => apply(editor, offer));
      return this.handBack("idle");
    } else if (!offer.kind && this.isAt(editor, offer)) {
      return this.change(async () => (await apply(editor, offer)) && landAtEnd(editor), !next);
    }
    this.landing = range.start;
    const selection = new vscode.Range(range.start, range.start);
    const shown = await vscode.window.showTextDocument(document, { selection });
    shown.revealRange(range, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    if (offer.kind !== "blank") {
      return this.draw();
    }
    await tell(this.client(), "foretype.acceptedEdit", plan);
    await this.applying(async () => (!offer.text || (await apply(shown, offer))) && landAtEnd(shown));
    this.typing.isNewWord = true;
    this.handBack("typing");
  }

  // The places at which the user has to write something are left, and are offered next.
  private async acceptAll(plan: Plan, editor: vscode.TextEditor): Promise<void> {
    const edits = plan.remaining.filter(({ kind }) => kind !== "blank");
    const isAll = edits.length === plan.remaining.length;
    return edits.length ? this.change(() => applyAll(edits), isAll) : this.jumpOrAccept(plan, editor);
  }

  // The user goes on writing at the cursor, so ghost text may show there again.
  private handBack(phase: Phase): void {
    this.enter(phase, PAUSE_MS);
    void run("editor.action.inlineSuggest.trigger", { explicit: false });
  }

  private land(editor: vscode.TextEditor, position: vscode.Position): true {
    this.landing = position;
    editor.selection = new vscode.Selection(position, position);
    return true;
  }

  private async change(make: () => Promise<boolean>, isLast: boolean): Promise<void> {
    await this.step((await this.applying(make)) && isLast);
  }

  private applying(make: () => Promise<boolean>): Promise<boolean> {
    this.enter("stepping");
    this.isApplying = true;
    return make().finally(() => (this.isApplying = false));
  }

  private async skip(plan: Plan): Promise<void> {
    this.enter("stepping");
    await tell(this.client(), "foretype.rejectedEdit", plan);
    await this.step(plan.remaining.length === 1);
  }

  private async dismiss(plan: Plan): Promise<void> {
    this.enter("idle");
    await tell(this.client(), "foretype.dismissedPlan", plan);
  }

  private async step(isLast: boolean): Promise<void> {
    return isLast ? this.enter("done", DONE_MS) : this.ask(true);
  }

  // Returns when the answer has come, or is no longer worth waiting for. A key never waits for a model.
  private async ask(isKeyWaiting: boolean): Promise<void> {
    const [client, editor] = [this.client(), vscode.window.activeTextEditor];
    if (!client?.isRunning() || !editor || !wantsEdits(editor.document)) {
      return this.enter("idle");
    }
    this.enter(this.phase === "done" ? "idle" : this.phase, undefined, this.plan);
    this.asking = new vscode.CancellationTokenSource();
    const { token } = this.asking;
    const answered = fetchPlan(client, editor, isKeyWaiting, token).then(
      (plan) => token.isCancellationRequested || this.show(plan),
    );
    await Promise.race([answered, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
    if (!token.isCancellationRequested) {
      [this.phase, this.plan] = ["idle", undefined]; // The keys are given back, but a late answer still shows.
      this.draw();
    }
  }

  private show(plan: Plan | undefined): void {
    if (plan) {
      void run("editor.action.inlineSuggest.hide");
      void run("hideSuggestWidget");
      this.enter("showing", undefined, plan);
    } else if (this.phase === "stepping") {
      this.enter("done", DONE_MS);
    } else {
      this.enter("idle");
    }
  }

  private enter(phase: Phase, askInMs?: number, plan?: Plan): void {
    clearTimeout(this.timer);
    this.asking?.cancel();
    this.timer = askInMs === undefined ? undefined : setTimeout(() => void this.ask(false), askInMs);
    [this.phase, this.plan] = [phase, plan];
    this.draw();
  }

  private draw(): void {
    void run("setContext", "foretype.tabClaim", this.tabClaim());
    void run("setContext", "foretype.hasEdit", this.phase === "showing" || this.phase === "stepping");
    this.view.draw(this.plan?.remaining[0], this.ownsTab() ? this.hint() : "");
  }

  // The key bindings read this. "plan" takes Tab from ghost text and the menu, "rename" from the menu, and "edit" from neither.
  private tabClaim(): "plan" | "rename" | "edit" | false {
    const editor = vscode.window.activeTextEditor;
    if (this.ownsTab()) {
      return "plan";
    } else if (this.phase === "typing" && !this.meansIndent()) {
      return this.typing.isNewWord ? "edit" : "rename";
    }
    return editor && wantsEdits(editor.document) && this.typing.hasMovedToWord(editor) ? "rename" : false;
  }

  private hint(): string {
    const editor = vscode.window.activeTextEditor;
    if (!this.plan || !editor) {
      return this.phase === "done" ? "Done" : "";
    }
    const { number, total, remaining } = this.plan;
    const [offer] = remaining;
    if (offer.kind === "import") {
      return `Tab adds ${offer.title} · Esc skip`;
    }
    const jump = `${offer.kind === "blank" ? `to write ${offer.title ?? "the change"} at` : "to"} ${whereIs(offer, editor)}`;
    return `${number} of ${total} · Tab ${this.isAt(editor, offer) && !offer.kind ? "accepts" : jump} · ${KEYS}`;
  }

  private ownsTab(): boolean {
    return this.phase === "stepping" || this.phase === "done" || (this.phase === "showing" && !this.meansIndent());
  }

  // Tab indents a selection. It also indents in a line's indentation, unless the plan has put the cursor there.
  private meansIndent(): boolean {
    const editor = vscode.window.activeTextEditor;
    if (!editor?.selection.isEmpty || editor.selections.length > 1) {
      return true;
    }
    const { active } = editor.selection;
    const before = editor.document.getText(new vscode.Range(active.with({ character: 0 }), active));
    return !this.landing?.isEqual(active) && !before.trim();
  }

  private isAt({ document, selection: { active }, visibleRanges }: vscode.TextEditor, offer: Offer): boolean {
    const { start, end } = rangeOf(offer.range);
    const isOnScreen =
      this.landing?.isEqual(start) ||
      visibleRanges.some((seen) => seen.start.line <= end.line && start.line <= seen.end.line);
    return document === documentOf(offer) && start.line <= active.line && active.line <= end.line && isOnScreen;
  }
}
