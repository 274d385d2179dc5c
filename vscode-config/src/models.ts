// Lets the user pick a model. The language server downloads it, and shows the progress in the status bar.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { showError } from "./status";

const OTHER = { label: "Another model...", description: "a hub name, a folder, a GGUF file or an Ollama name" };

export async function pickModel(client: LanguageClient | undefined): Promise<void> {
  if (!client?.isRunning()) {
    return showError("The language server is not running. See the log.");
  }
  try {
    const choices = client
      .sendRequest<{ models: { name: string; description: string }[] }>("foretype/models", {})
      .then(({ models }) => [...models.map(({ name, description }) => ({ label: name, description })), OTHER]);
    const choice = await vscode.window.showQuickPick(choices, { title: "Foretype: Change the Model" });
    const model = choice === OTHER ? await vscode.window.showInputBox({ prompt: OTHER.description }) : choice?.label;
    if (model) {
      const { message } = await client.sendRequest<{ message: string }>("foretype/useModel", { model });
      void vscode.window.showInformationMessage(`Foretype: ${message}`);
    }
  } catch (error) {
    showError((error as Error).message);
  }
}
