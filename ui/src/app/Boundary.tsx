import { RefreshCw, TriangleAlert } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { ErrorBoundary, type FallbackProps } from "react-error-boundary";
import { useLocation } from "wouter";
import { messageOf } from "@/data/client";
import { watchStatus } from "@/data/watch";
import { Button } from "@/kit/Button";
import { EmptyState } from "@/kit/feedback";
import { MissingChunk } from "@/kit/lazy";
import { Page } from "@/kit/Page";

// A page that fails this soon after it was loaded would only fail again.
const FRESH_MS = 10_000;

/** Keeps a fault in one page from taking the navigation with it. */
export function Boundary({ children }: { children: ReactNode }) {
  const [path] = useLocation();
  return (
    <ErrorBoundary FallbackComponent={Fault} resetKeys={[path]}>
      {children}
    </ErrorBoundary>
  );
}

function Fault({ error }: FallbackProps) {
  const isMissing = error instanceof MissingChunk;
  const isServerUp = watchStatus.use() === "live";
  useEffect(() => {
    if (isMissing && isServerUp && performance.now() > FRESH_MS) location.reload();
  }, [isMissing, isServerUp]);
  return (
    <Page title="This page cannot be shown">
      <EmptyState
        icon={TriangleAlert}
        title={isMissing ? "Part of the app could not be fetched" : "The page met a fault"}
        action={
          <Button icon={RefreshCw} onClick={() => location.reload()}>
            Reload
          </Button>
        }
      >
        {isMissing
          ? "Tradewind may have been upgraded since this tab was opened."
          : `Your runs are not affected. If a reload does not help, report this: ${messageOf(error)}`}
      </EmptyState>
    </Page>
  );
}
