/** The items whose text holds every word, with the closest first. */
export function bestMatches<Item>(
  items: Item[],
  search: string,
  textOf: (item: Item) => string[],
): Item[] {
  const wanted = plain(search);
  const words = wanted.split(" ");
  return items
    .map((item) => ({ item, texts: textOf(item).map(plain) }))
    .filter(({ texts }) => words.every((word) => texts.some((text) => text.includes(word))))
    .map(({ item, texts: [name = ""] }) => ({ item, rank: rankOf(name, wanted) }))
    .sort((one, other) => one.rank - other.rank)
    .map(({ item }) => item);
}

function plain(text: string): string {
  return text
    .toLowerCase()
    .replace(/[\s_]+/g, " ")
    .trim();
}

function rankOf(name: string, wanted: string): number {
  return [name === wanted, name.startsWith(wanted), name.includes(wanted), true].indexOf(true);
}
