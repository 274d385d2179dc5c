// Sends a chat task to the language server, and reports each piece of the reply. Also lists the files for `@`.

import { randomUUID } from "node:crypto";
import type * as vscode from "vscode";
import { type LanguageClient, ProgressType } from "vscode-languageclient/node";
import { NOT_RUNNING } from "../messages";
import { type Offer, type WireRange, wireDocument, wireRange } from "../offers";

export interface Task {
  task: "ask" | "explain" | "document" | "fix" | "test" | "rewrite";
  instruction?: string;
  textDocument?: { uri: string; version: number };
  range?: WireRange;
  history?: { role: "user" | "assistant"; text: string }[];
}

export interface Piece {
  text: string;
  status: string;
}

export interface Answer {
  text: string;
  question: string; // as the model saw it, for the history of a later question
  sources: string[];
  change: (Offer & { warning: string }) | null;
}

export type Chat = (task: Task, onPiece: (piece: Piece) => void, token: vscode.CancellationToken) => Promise<Answer>;

export function chatThrough(currentClient: () => LanguageClient | undefined): Chat {
  return async (task, onPiece, token) => {
    const client = currentClient();
    if (!client?.isRunning()) {
      throw new Error(NOT_RUNNING);
    }
    const partialResultToken = randomUUID();
    const listener = client.onProgress(new ProgressType<Piece>(), partialResultToken, onPiece);
    try {
      return await client.sendRequest<Answer>("foretype/chat", { ...task, partialResultToken }, token);
    } finally {
      listener.dispose();
    }
  };
}

export interface NamedFile {
  name: string;
  mention: string; // what a question must have to name it, such as `@"a b.py"`
}

export async function listFiles(client: LanguageClient | undefined): Promise<NamedFile[]> {
  return client?.isRunning() ? (await client.sendRequest<{ files: NamedFile[] }>("foretype/files", {})).files : [];
}

export function placeIn(document: vscode.TextDocument, range: vscode.Range): Pick<Task, "textDocument" | "range"> {
  return { textDocument: wireDocument(document), range: wireRange(range) };
}
