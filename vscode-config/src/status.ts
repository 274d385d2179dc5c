// Shows in the status bar whether Foretype needs a model, is loading, is ready or has failed, or why it is off here.

import * as vscode from "vscode";
import { plain } from "./messages";
import { isOn } from "./settings";

export interface Status {
  state: "waiting" | "loading" | "ready" | "error";
  message: string;
  download?: string; // the model that awaits a yes, with its size and its source
  excluded?: { uri: string; reason: keyof typeof EXCLUDED }; // If this is present, `message` explains it.
}

const LOOKS = {
  waiting: "$(cloud-download) Foretype: needs a model",
  loading: "$(loading~spin) Foretype: loading",
  ready: "$(check) Foretype: ready",
  error: "$(error) Foretype: error",
};

const BACKGROUNDS: Partial<Record<Status["state"], vscode.ThemeColor>> = {
  waiting: new vscode.ThemeColor("statusBarItem.warningBackground"),
  error: new vscode.ThemeColor("statusBarItem.errorBackground"),
};

const EXCLUDED = {
  secret: "off (secret file)",
  foretypeignore: "off (.foretypeignore)",
  gitignore: "only when asked (ignored by git)",
};

export class StatusItem implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("foretype.status", vscode.StatusBarAlignment.Right);
  private status: Status = { state: "loading", message: "Starting" };

  constructor(command: string) {
    this.item.name = "Foretype";
    this.item.command = command;
    this.draw();
    this.item.show();
  }

  get current(): Status {
    return this.status;
  }

  set(status: Status): void {
    this.status = status;
    this.draw();
  }

  draw(): void {
    const { state, message, excluded } = this.status;
    const document = vscode.window.activeTextEditor?.document;
    if (state === "ready" && document && !isOn(document.languageId)) {
      this.item.text = "$(circle-slash) Foretype: off";
      this.item.tooltip = `Suggestions are off for ${document.languageId}. Click to turn them on.`;
    } else if (excluded && excluded.uri === document?.uri.toString()) {
      this.item.text = `$(circle-slash) Foretype: ${EXCLUDED[excluded.reason]}`;
      this.item.tooltip = message;
    } else {
      const download = state === "loading" && /^Downloading(?:.*?( \d+%))?/.exec(message);
      this.item.text = download ? `$(loading~spin) Foretype: downloading${download[1] ?? ""}` : LOOKS[state];
      this.item.tooltip = excluded ? undefined : state === "ready" ? `The model is ${message}` : plain(message);
    }
    this.item.backgroundColor = BACKGROUNDS[state];
  }

  dispose(): void {
    this.item.dispose();
  }
}
