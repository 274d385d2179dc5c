// Finds Foretype's programs. The package for a platform has them inside, and the plain package does not.

import { existsSync } from "node:fs";
import * as path from "node:path";
import type * as vscode from "vscode";
import { ownExecutable } from "./settings";

const LANGUAGE_SERVER = process.platform === "win32" ? "foretype-lsp.exe" : "foretype-lsp";

export class Programs {
  private readonly bundled: string | undefined; // the folder of the programs inside the extension

  constructor(private readonly context: vscode.ExtensionContext) {
    const folder = context.asAbsolutePath(path.join("foretype", "bin"));
    this.bundled = existsSync(folder) ? folder : undefined;
  }

  get languageServer(): string {
    return ownExecutable() ?? (this.bundled ? path.join(this.bundled, LANGUAGE_SERVER) : "foretype-lsp");
  }

  // Lets the user run `foretype` in VS Code's terminals, since messages name its commands.
  offerInTerminals(): void {
    const variables = this.context.environmentVariableCollection;
    variables.persistent = false; // An update moves the folder.
    variables.description = "Adds the `foretype` command";
    variables.clear();
    if (this.bundled && !ownExecutable()) {
      variables.prepend("PATH", this.bundled + path.delimiter, { applyAtProcessCreation: true });
    }
  }
}
