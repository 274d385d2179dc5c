// Shows messages. One that names a command or the settings file gets a button that leads there.

import * as vscode from "vscode";

export const NOT_RUNNING = 'Foretype is not running. Run "Foretype: Show the Log" to see why.';

export type Kind = "showErrorMessage" | "showWarningMessage" | "showInformationMessage";

export interface Button {
  title: string;
  command: string;
  arguments?: unknown[];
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

export async function show(kind: Kind, message: string, buttons = buttonsFor(message)): Promise<void> {
  const text = plain(message.startsWith("Foretype") ? message : `Foretype: ${message}`);
  const button = await vscode.window[kind](text, ...buttons);
  if (button) {
    await vscode.commands.executeCommand(button.command, ...(button.arguments ?? []));
  }
}

export function showError(message: string, buttons?: Button[]): void {
  void show("showErrorMessage", message, buttons);
}
