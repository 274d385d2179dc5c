// Bundles CodeMirror for the page, with the licence of every package that goes in.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const target = "../server/static/codemirror";
const { metafile } = await build({
  entryPoints: ["codemirror.js"],
  outfile: `${target}.js`,
  bundle: true,
  minify: true,
  format: "esm",
  metafile: true,
  banner: { js: "// CodeMirror, by Marijn Haverbeke and others: see codemirror-licenses.txt. Built by `make codemirror`." },
});

const folders = Object.keys(metafile.inputs).flatMap((path) => path.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const holders = new Map();
for (const folder of [...new Set(folders)].sort()) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const licence = readFileSync(`${folder}/LICENSE`, "utf8").trim();
  holders.set(licence, [...(holders.get(licence) ?? []), `${name} ${version}`]);
}
const sections = [...holders].map(([licence, names]) => `${names.join("\n")}\n\n${licence}\n`);
writeFileSync(`${target}-licenses.txt`, sections.join("\n----\n\n"));
