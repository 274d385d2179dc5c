// Only the user's own settings are read: a repository must not choose what runs, or where code is sent.

import * as os from "node:os";
import * as vscode from "vscode";

function userSetting<T>(key: string): { own: T | undefined; fallback: T } {
  const values = vscode.workspace.getConfiguration("foretype").inspect<T>(key);
  return { own: values?.globalValue, fallback: values?.defaultValue as T };
}

export function ownExecutable(): string | undefined {
  const path = userSetting<string>("executable").own?.trim();
  return path ? path.replace(/^~(?=[\\/])/, os.homedir()) : undefined;
}

export function serverArguments(): string[] {
  const server = userSetting<string>("server").own?.trim();
  return server ? [`--server=${server}`] : [];
}

export function isOn(languageId: string): boolean {
  const { own, fallback } = userSetting<Record<string, boolean>>("languages");
  const languages = { ...fallback, ...own };
  return languages[languageId] ?? languages["*"];
}

export function hasNextEdits(): boolean {
  const { own, fallback } = userSetting<boolean>("nextEdits");
  return own ?? fallback;
}

export const wantsEdits = ({ languageId }: vscode.TextDocument) => hasNextEdits() && isOn(languageId);

export async function toggle(languageId: string): Promise<void> {
  const languages = { ...userSetting<Record<string, boolean>>("languages").own, [languageId]: !isOn(languageId) };
  await vscode.workspace.getConfiguration("foretype").update("languages", languages, vscode.ConfigurationTarget.Global);
}
