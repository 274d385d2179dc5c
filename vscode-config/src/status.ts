// Shows in the status bar whether Foretype is loading, ready or has failed, or why it is off in the current file.

import * as vscode from "vscode";
import { isOn } from "./settings";

export interface Status {
  state: "loading" | "ready" | "error";
  message: string;
  excluded?: { uri: string; reason: keyof typeof EXCLUDED }; // If this is present, `message` explains it.
}

const LOOKS = {
  loading: "$(loading~spin) Foretype: loading",
  ready: "$(check) Foretype: ready",
  error: "$(error) Foretype: error",
};

const EXCLUDED = {
  secret: "off (secret file)",
  foretypeignore: "off (.foretypeignore)",
  gitignore: "on request (ignored by git)",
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

  set(status: Status): void {
    this.status = status;
    this.draw();
  }

  draw(): void {
    const { state, message, excluded } = this.status;
    const document = vscode.window.activeTextEditor?.document;
    if (state === "ready" && document && !isOn(document.languageId)) {
      this.item.text = "$(circle-slash) Foretype: off";
      this.item.tooltip = `Foretype is off for ${document.languageId}`;
    } else if (excluded && excluded.uri === document?.uri.toString()) {
      this.item.text = `$(circle-slash) Foretype: ${EXCLUDED[excluded.reason]}`;
      this.item.tooltip = message;
    } else {
      this.item.text = LOOKS[state];
      this.item.tooltip = excluded ? undefined : message;
    }
    this.item.backgroundColor = state === "error" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
  }

  dispose(): void {
    this.item.dispose();
  }
}

export function showError(message: string): void {
  void vscode.window.showErrorMessage(`Foretype: ${message}`);
}
