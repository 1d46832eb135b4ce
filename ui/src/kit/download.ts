/** Has the browser save some text as a file. */
export function download(name: string, text: string, type = "text/plain"): void {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  // Some browsers read it only once they have asked where to put it.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
