import { createStore } from "@/data/store";

// The same width as in the style sheets.
const narrow = matchMedia("(max-width: 720px)");
const isPhone = createStore(narrow.matches);
narrow.addEventListener("change", () => isPhone.set(narrow.matches));

export const useIsPhone = isPhone.use;
