// Answers each line of Base64 with whether TypeScript parses it. The arguments are the compiler and a file's name.
const [compiler, name] = process.argv.slice(2);
const ts = require(compiler);
const options = { noLib: true, noResolve: true, types: [], jsx: ts.JsxEmit.Preserve };

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const file = ts.createSourceFile(name, Buffer.from(line, "base64").toString(), ts.ScriptTarget.Latest);
    const host = { ...ts.createCompilerHost(options), getSourceFile: () => file };
    console.log(String(ts.createProgram([name], options, host).getSyntacticDiagnostics(file).length === 0));
  });
