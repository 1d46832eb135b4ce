import { Page } from "@/kit/Page";
import { RunList } from "./RunList";

export default function RunsPage() {
  return (
    <Page title="Runs" fill>
      <RunList />
    </Page>
  );
}
