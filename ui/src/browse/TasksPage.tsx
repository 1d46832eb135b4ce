import { EmptyState } from "@/kit/feedback";
import { Page } from "@/kit/Page";
import { InstanceList } from "./InstanceList";

export default function TasksPage() {
  return (
    <Page title="Task instances" fill>
      <InstanceList
        empty={
          <EmptyState title="No task instances yet">
            They appear as soon as a run starts.
          </EmptyState>
        }
      />
    </Page>
  );
}
