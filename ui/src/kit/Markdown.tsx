import { lazy } from "./lazy";

/** Anyone's Markdown. HTML stays text, an image becomes a link, and only safe links lead anywhere. */
export const Markdown = lazy<{ children: string }>(() => import("./RenderedMarkdown"), null);
