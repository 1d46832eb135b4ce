/** What a person chose in this browser. */

import { createStore } from "./store";
import { isZone } from "./time";

/** A choice that is kept in the browser, and shared by its tabs. */
export function preference<Value extends string>(name: string, read: (stored: string) => Value) {
  const key = `tradewind.${name}`;
  const store = createStore(read(storage()?.getItem(key) ?? ""));
  addEventListener(
    "storage",
    (event) => event.key === key && store.set(read(event.newValue ?? "")),
  );
  function set(value: Value) {
    store.set(value);
    storage()?.setItem(key, value);
  }
  return { ...store, set };
}

function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    // Browsers may deny it to a page in a frame. Choices then last until the page is left.
    return undefined;
  }
}

const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const browserZone = isZone(ownZone) ? ownZone : "UTC";
export const zoneChoice = preference("zone", (stored) => (isZone(stored) ? stored : browserZone));
/** The IANA name of the zone in which times are shown. */
export const useZone = zoneChoice.use;

export const themeChoice = preference("theme", (stored) =>
  stored === "light" || stored === "dark" ? stored : "system",
);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const theme = createStore<"light" | "dark">("light");
/** The theme in effect. What draws on a canvas reads its tokens again when this changes. */
export const useTheme = theme.use;

function applyTheme() {
  const choice = themeChoice.get();
  const name = choice === "system" ? (prefersDark.matches ? "dark" : "light") : choice;
  document.documentElement.dataset.theme = name;
  theme.set(name);
}
prefersDark.addEventListener("change", applyTheme);
themeChoice.subscribe(applyTheme);
applyTheme();
