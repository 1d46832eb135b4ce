import type { ReactNode } from "react";
import { useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Dialog } from "@/kit/Dialog";
import { ErrorNotice } from "@/kit/feedback";

/** For a dialog that needs a DAG's params, which a list does not have. */
export function WithDag(props: {
  dagId: string;
  title: string;
  onClose(): void;
  children(dag: Dag): ReactNode;
}) {
  const { data, error } = useRpc(DagService.method.getDag, {
    dagId: props.dagId,
    includeInactive: true,
  });
  if (data?.dag) return props.children(data.dag);
  if (!error) return null;
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <ErrorNotice error={error} />
    </Dialog>
  );
}
