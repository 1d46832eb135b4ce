// Prints the licence of every package that the build may bundle. Vite's own list leaves out fonts,
// what a worker imports, and what a library has bundled into itself.

import { readdirSync, readFileSync } from "node:fs";

const read = (path) => readFileSync(path, "utf8").trim();
// These come with no licence file. Their notices head their sources.
const HEADED = {
  "@bufbuild/protobuf": ["dist/esm/index.js", "dist/esm/wire/varint.js"],
  "@connectrpc/connect": ["dist/esm/index.js"],
  "@connectrpc/connect-web": ["dist/esm/index.js"],
};

console.log("# Licences of the packages that Tradewind's web UI is built from");
for (const [folder, entry] of Object.entries(JSON.parse(read("package-lock.json")).packages)) {
  const name = folder.split("node_modules/").at(-1);
  if (!name || entry.dev || entry.devOptional || entry.optional || name.startsWith("@types/"))
    continue;
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  const texts = [
    ...files.map((file) => read(`${folder}/${file}`)),
    ...(HEADED[name] ?? []).map((file) => /^(\/\/.*\n)+/.exec(read(`${folder}/${file}`))[0]),
  ];
  console.log(`\n## ${name} ${entry.version} (${entry.license})\n\n${texts.join("\n")}`);
}
