// Shows in the status bar whether Foretype is loading, ready, off or has failed.

import * as vscode from "vscode";
import { isOn } from "./settings";

export interface Status {
  state: "loading" | "ready" | "error";
  message: string;
}

const LOOKS = {
  loading: "$(loading~spin) Foretype: loading",
  ready: "$(check) Foretype: ready",
  error: "$(error) Foretype: error",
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
    const { state, message } = this.status;
    const language = vscode.window.activeTextEditor?.document.languageId;
    const isOff = state === "ready" && language !== undefined && !isOn(language);
    this.item.text = isOff ? "$(circle-slash) Foretype: off" : LOOKS[state];
    this.item.tooltip = isOff ? `Foretype is off for ${language}` : message;
    this.item.backgroundColor = state === "error" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
  }

  dispose(): void {
    this.item.dispose();
  }
}
