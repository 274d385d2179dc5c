// Shows messages. One that names a command or the settings file gets a button that leads there.

import * as vscode from "vscode";
import { serverArguments } from "./settings";

const ONE_LINE_CHARS = 45; // VS Code cuts a message down to one line unless it has a button.

export const NOT_RUNNING = 'Foretype is not running. Run "Foretype: Show the Log" to see why.';

type Kind = "showErrorMessage" | "showWarningMessage" | "showInformationMessage";

export interface Button {
  title: string;
  command?: string;
  arguments?: unknown[];
}

// The server's messages name settings by their flags, and a user of the extension has no command line to put those on.
export function withFlagExplained(message: string): string {
  const flag = /(?<!\S)--(?!config\b)([a-z][a-z-]*)/.exec(message.replace(/`[^`]*`/g, ""))?.[1];
  if (!flag || message.includes("settings file")) {
    return message;
  }
  return flag === "server" && serverArguments().length
    ? `${message} Here, --server is VS Code's setting "foretype.server".`
    : `${message} Here, --${flag} is "${flag.replaceAll("-", "_")}" in Foretype's settings file.`;
}

export function buttonsFor(message: string): Button[] {
  const buttons: Button[] = [];
  if (/settings file|config\.toml/.test(message)) {
    buttons.push({ title: "Open the Settings File", command: "foretype.openSettingsFile" });
  }
  if (/Cannot fetch /.test(message)) {
    buttons.push({ title: "Use a Packed Model...", command: "foretype.unpackModel" });
  }
  // A message may come from another machine, so only a command's name is taken from it, and the user presses Enter.
  const command = /(?:`|run: )(foretype [a-z][a-z-]*)/.exec(message)?.[1];
  if (command) {
    buttons.push({ title: "Open a Terminal", command: "foretype.typeInTerminal", arguments: [command] });
  }
  return buttons;
}

// VS Code shows backticks as they are, and makes `[text](command:...)` a link that runs the command.
export function plain(message: string): string {
  return message.replace(/`([^`]*)`/g, '"$1"').replaceAll("](", "] (");
}

export async function press(button: Button | undefined): Promise<void> {
  if (button?.command) {
    await vscode.commands.executeCommand(button.command, ...(button.arguments ?? []));
  }
}

export async function show(kind: Kind, message: string, ownButtons?: Button[]): Promise<void> {
  const text = withFlagExplained(message.startsWith("Foretype") ? message : `Foretype: ${message}`);
  const buttons = ownButtons ?? buttonsFor(text);
  const shown = buttons.length || text.length <= ONE_LINE_CHARS ? buttons : [{ title: "OK" }];
  await press(await vscode.window[kind]<Button>(plain(text), ...shown));
}

export function showError(message: string, buttons?: Button[]): void {
  void show("showErrorMessage", message, buttons);
}
