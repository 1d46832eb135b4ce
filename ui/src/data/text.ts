export const formatNumber = (value: number | bigint) => value.toLocaleString("en");

/** Such as `1 run` or `1,200 runs`. */
export function counted(count: number | bigint, noun: string, plural = `${noun}s`): string {
  return `${formatNumber(count)} ${Number(count) === 1 ? noun : plural}`;
}

/** Without the indentation of a Python docstring, which Markdown would take for code. */
export function dedent(text: string): string {
  const [first = "", ...rest] = text.split(/\r?\n/);
  const indents = rest.map((line) => line.search(/\S/)).filter((indent) => indent >= 0);
  const common = indents.reduce((least, indent) => Math.min(least, indent), Infinity);
  return [first.trimStart(), ...rest.map((line) => line.slice(common))].join("\n");
}
