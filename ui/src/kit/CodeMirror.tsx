import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { sql } from "@codemirror/lang-sql";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  syntaxHighlighting,
} from "@codemirror/language";
import { Prec } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";
import styles from "./Code.module.css";
import type { CodeEditorProps } from "./CodeEditor";
import { useFieldControl } from "./fields";

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null, tags.typeName], color: "var(--code-keyword)" },
  { tag: tags.string, color: "var(--code-string)" },
  { tag: tags.number, color: "var(--code-number)" },
  { tag: tags.propertyName, color: "var(--code-name)" },
  { tag: tags.comment, color: "var(--code-comment)" },
]);

// Chrome carries a replaced token's colour over in a style attribute, which the policy forbids.
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type" });
    return true;
  },
});

function theme({ minHeight = "8rem", maxHeight = "24rem" }: CodeEditorProps) {
  return EditorView.theme({
    "&": { maxHeight, fontSize: "var(--text-xs)" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": {
      fontFamily: "var(--font-mono)",
      fontVariantLigatures: "none",
      lineHeight: "1.6",
    },
    ".cm-content": { minHeight, caretColor: "var(--text)" },
    ".cm-gutters": { border: "none", background: "var(--surface-2)", color: "var(--muted)" },
    ".cm-placeholder": { color: "var(--muted)" },
  });
}

/** Holding the keys down must not run a statement again and again. */
const isHeldSubmit = (event: KeyboardEvent) =>
  event.repeat && event.key === "Enter" && (event.ctrlKey || event.metaKey);

export default function CodeMirror(props: CodeEditorProps) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const changed = useEffectEvent((text: string) => text !== props.value && props.onChange(text));
  const submit = useEffectEvent(() => {
    props.onSubmit?.();
    return Boolean(props.onSubmit);
  });
  const open = useEffectEvent((element: HTMLElement) => {
    // In a shadow root its styles are constructed sheets, which the content security policy allows.
    const root = element.shadowRoot ?? element.attachShadow({ mode: "open", delegatesFocus: true });
    return new EditorView({
      root,
      parent: root,
      doc: props.value,
      extensions: [
        props.language === "json" ? json() : sql(),
        [history(), lineNumbers(), indentOnInput(), bracketMatching(), EditorView.lineWrapping],
        [syntaxHighlighting(colours), theme(props), placeholder(props.placeholder ?? "")],
        typingOverSelection,
        Prec.highest(EditorView.domEventHandlers({ keydown: isHeldSubmit })),
        keymap.of([{ key: "Mod-Enter", run: submit }, ...defaultKeymap, ...historyKeymap]),
        EditorView.contentAttributes.of({ "aria-label": props.label, tabindex: "0" }),
        EditorView.updateListener.of(
          (update) => update.docChanged && changed(update.state.doc.toString()),
        ),
      ],
    });
  });
  useEffect(() => {
    view.current = host.current ? open(host.current) : undefined;
    return () => view.current?.destroy();
  }, []);
  useEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && doc.toString() !== props.value) {
      view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: props.value } });
    }
  }, [props.value]);
  return (
    <div ref={host} className={styles.editor} data-invalid={useFieldControl()["aria-invalid"]} />
  );
}
