// Bundles the page's libraries, each with the licence of every package that goes into it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const CREDITS = {
  codemirror: "CodeMirror, by Marijn Haverbeke and others",
  "markdown-it": "markdown-it, by Vitaly Puzrin, Alex Kocharin and others",
};

for (const [library, credit] of Object.entries(CREDITS)) {
  const target = `../server/static/vendor/${library}`;
  const { metafile } = await build({
    entryPoints: [`./${library}.js`],
    outfile: `${target}.js`,
    bundle: true,
    minify: true,
    format: "esm",
    metafile: true,
    banner: { js: `// ${credit}: see ${library}-licenses.txt. Built by \`make codemirror\`.` },
  });
  writeFileSync(`../server/static/${library}-licenses.txt`, licences(Object.keys(metafile.inputs)));
}

function licences(inputs) {
  const folders = inputs.flatMap((path) => path.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  const holders = new Map();
  for (const folder of [...new Set(folders)].sort()) {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    if (!file) throw new Error(`${name} has no licence file. Find its licence before bundling it.`);
    const licence = readFileSync(`${folder}/${file}`, "utf8").trim();
    holders.set(licence, [...(holders.get(licence) ?? []), `${name} ${version}`]);
  }
  return [...holders].map(([licence, names]) => `${names.join("\n")}\n\n${licence}\n`).join("\n----\n\n");
}
