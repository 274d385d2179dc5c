// Finds Foretype's programs. The package for a platform has them inside, and the plain package does not.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { showError } from "./messages";
import { ownExecutable, serverArguments } from "./settings";

const SUFFIX = process.platform === "win32" ? ".exe" : "";

export class Programs {
  private readonly bundled: string | undefined; // the folder of the programs inside the extension

  constructor(private readonly context: vscode.ExtensionContext) {
    const folder = context.asAbsolutePath(path.join("foretype", "bin"));
    this.bundled = existsSync(folder) ? folder : undefined;
  }

  get languageServer(): string {
    return ownExecutable() ?? this.program("foretype-lsp");
  }

  // Lets the user run `foretype` in VS Code's terminals, since messages name its commands.
  offerInTerminals(): void {
    const variables = this.context.environmentVariableCollection;
    variables.persistent = false; // An update moves the folder.
    variables.description = "Adds the `foretype` command";
    variables.clear();
    if (this.bundled && !ownExecutable()) {
      // A login shell may set the PATH anew, so the folder is also added after its start-up files have run.
      const times = { applyAtProcessCreation: true, applyAtShellIntegration: true };
      variables.prepend("PATH", this.bundled + path.delimiter, times);
    }
  }

  typeInTerminal(command: string): void {
    const env = this.folder ? { PATH: this.folder + path.delimiter + process.env.PATH } : {};
    const terminal = vscode.window.createTerminal({ name: "Foretype", cwd: os.homedir(), env });
    terminal.show();
    terminal.sendText(command, false);
  }

  async showDoctor(channel: vscode.OutputChannel): Promise<void> {
    const [program, options] = [this.program("foretype"), { cwd: os.homedir(), windowsHide: true }];
    const run = (resolve: (report: string) => void) =>
      execFile(program, ["doctor", ...serverArguments()], options, (error, output, errors) =>
        resolve(output + errors || `Cannot run ${program} (${error?.code}).`),
      );
    const progress = { location: vscode.ProgressLocation.Notification, title: "Foretype: Checking for problems" };
    channel.replace(await vscode.window.withProgress(progress, () => new Promise(run)));
    channel.show();
  }

  // Tells the user why the language server could not be run, and gives that message.
  reportFailure({ code }: NodeJS.ErrnoException): string {
    // In a remote window, VS Code takes a machine's setting only from the remote settings.
    const [kind, command] = vscode.env.remoteName
      ? ["Remote", "workbench.action.openRemoteSettingsFile"]
      : ["User", "workbench.action.openSettingsJson"];
    const setting = `"foretype.executable" in your ${kind} settings`;
    const cause = { ENOENT: "it was not found", EACCES: "it is not a program that you may run" }[code ?? ""] ?? code;
    let cure = `Install the extension's package for your platform, or set ${setting} to that program's full path.`;
    if (ownExecutable()) {
      cure = `Correct ${setting}${this.bundled ? ", or remove it to use the program inside the extension" : ""}.`;
    } else if (this.bundled) {
      cure = `Install the extension again, from its package for ${process.platform} on ${process.arch}.`;
    }
    const message = `Cannot run ${this.languageServer}: ${cause}. ${cure}`;
    showError(message, [{ title: `Open ${kind} Settings`, command }]);
    return message;
  }

  // It is undefined if the programs are looked for on the PATH.
  private get folder(): string | undefined {
    const own = ownExecutable();
    return own === undefined ? this.bundled : path.isAbsolute(own) ? path.dirname(own) : undefined;
  }

  private program(name: string): string {
    return this.folder ? path.join(this.folder, name + SUFFIX) : name;
  }
}
