// Sends a chat task to the language server, and reports each piece of the reply.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { ProgressType, type LanguageClient } from "vscode-languageclient/node";
import type { Offer, WireRange } from "./offers";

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
      throw new Error("The language server is not running. See Foretype's log.");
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

export function placeIn({ uri, version }: vscode.TextDocument, { start, end }: vscode.Range): Pick<Task, "textDocument" | "range"> {
  const plain = ({ line, character }: vscode.Position) => ({ line, character });
  return { textDocument: { uri: uri.toString(), version }, range: { start: plain(start), end: plain(end) } };
}
