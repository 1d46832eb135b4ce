import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { dedent } from "@/data/text";
import { Code } from "./Code";
import { ExternalLink } from "./ExternalLink";
import styles from "./Markdown.module.css";

const components: Components = {
  a: ({ href, children }) => <ExternalLink href={href}>{children}</ExternalLink>,
  // Loading an image would tell its host who reads the page.
  img: ({ src, alt }) => <ExternalLink href={src}>{alt || "Image"}</ExternalLink>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  // The page has its own first heading.
  h1: "h2",
  pre({ node }) {
    const code = node?.children[0];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    return <Code code={text} language={`${code.properties.className}`.replace("language-", "")} />;
  },
};

export default function RenderedMarkdown({ children }: { children: string }) {
  return (
    <div className={styles.markdown}>
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
        {dedent(children)}
      </ReactMarkdown>
    </div>
  );
}
