import { Compass } from "lucide-react";
import { LinkButton } from "./Button";
import { EmptyState } from "./feedback";
import { Page } from "./Page";

export function NotFound() {
  return (
    <Page title="Page not found">
      <EmptyState
        icon={Compass}
        title="There is no page at this address"
        action={<LinkButton href="/">Go home</LinkButton>}
      >
        Check the address, or press / to search for a DAG or a page.
      </EmptyState>
    </Page>
  );
}
