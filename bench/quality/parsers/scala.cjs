// Answers each line of Base64 with whether Scalameta parses it, as Scala 2 or 3. The argument is Scalameta's folder.
const { parseSource } = require(process.argv[2]);

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const text = Buffer.from(line, "base64").toString();
    console.log(String(["Scala213", "Scala3"].some((dialect) => !parseSource(text, { dialect }).error)));
  });
