// Lets the user pick a model, or a packed one. The language server gets it, and shows the progress in the status bar.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { show } from "./messages";

const OTHER = {
  label: "Another model...",
  description: "A name on Hugging Face or in Ollama, or the full path of a folder or a GGUF file",
};

export async function pickModel(client: LanguageClient): Promise<void> {
  const choices = client
    .sendRequest<{ models: { name: string; description: string }[] }>("foretype/models", {})
    .then(({ models }) => [...models.map(({ name, description }) => ({ label: name, description })), OTHER]);
  const choice = await vscode.window.showQuickPick(choices, {
    title: "Foretype: Change the Model",
    placeHolder: "A model that is not on this machine is downloaded from Hugging Face. The sizes are in memory.",
  });
  const model = choice === OTHER ? await vscode.window.showInputBox({ prompt: OTHER.description }) : choice?.label;
  if (model?.trim()) {
    await change(client, "foretype/useModel", { model: model.trim() });
  }
}

export async function unpackModel(client: LanguageClient): Promise<void> {
  const files = await vscode.window.showOpenDialog({
    title: 'Choose a file that "foretype pack" made',
    openLabel: "Use This Model",
  });
  if (files?.length) {
    await change(client, "foretype/unpack", { path: files[0].fsPath });
  }
}

async function change(client: LanguageClient, method: string, params: object): Promise<void> {
  const { message } = await client.sendRequest<{ message: string }>(method, params);
  void show("showInformationMessage", message);
}
