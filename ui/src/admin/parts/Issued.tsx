import { type Token, TokenKind } from "@/gen/tradewind/v1/token_service_pb";
import { Button } from "@/kit/Button";
import { Code } from "@/kit/Code";
import { Dialog } from "@/kit/Dialog";
import { Notice } from "@/kit/feedback";

const USES: Partial<Record<TokenKind, string>> = {
  [TokenKind.PARSER]: "The parser's TRADEWIND_TOKEN",
  [TokenKind.EXECUTOR]: "The executors' TRADEWIND_TOKEN",
};

/** New tokens with their secrets. It is a form only so that a stray click does not close it. */
export function Issued({ tokens, onClose }: { tokens: Token[]; onClose(): void }) {
  const done = (
    <Button type="submit" variant="primary">
      Done
    </Button>
  );
  return (
    <Dialog
      title={tokens.length > 1 ? "Copy these tokens" : "Copy this token"}
      footer={done}
      onSubmit={onClose}
      onClose={onClose}
    >
      <Notice tone="warning">A token is shown only once. If you lose it, make another.</Notice>
      {tokens.map((token) => (
        <div key={token.tokenId} className="stack">
          <strong>{USES[token.kind] ?? "Send it as TRADEWIND_TOKEN, or as a bearer token"}</strong>
          <Code code={token.secret} />
        </div>
      ))}
    </Dialog>
  );
}
