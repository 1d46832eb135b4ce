import { lazy } from "./lazy";

export interface CodeEditorProps {
  /** Its accessible name. A `Field` around it gives only the visible label. */
  label: string;
  language: "json" | "sql";
  value: string;
  onChange(value: string): void;
  /** Called on Ctrl-Enter or Cmd-Enter. */
  onSubmit?(): void;
  placeholder?: string;
  minHeight?: string;
  maxHeight?: string;
}

export const CodeEditor = lazy<CodeEditorProps>(
  () => import("./CodeMirror"),
  ({ minHeight = "8rem" }) => <div style={{ minHeight }} />,
);
