import { ListFilter, Workflow } from "lucide-react";
import { useState } from "react";
import { address, dagAddress } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { navigate } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { bestMatches } from "./matching";
import { type Choice, Picker } from "./Picker";
import { ALL_PAGES } from "./pages";

const MOST_SHOWN = 12;

export default function SearchDialog({ onClose }: { onClose(): void }) {
  const can = useCan();
  const [text, setText] = useState("");
  const search = text.trim();
  const wantsDags = Boolean(search) && can("dags.read");
  const found = useRpc(
    DagService.method.listDags,
    { search, pageSize: 50 },
    { enabled: wantsDags, keepPrevious: true },
  );
  const pages = ALL_PAGES.filter(({ allowed }) => allowed(can)).map(({ href, label, icon }) => ({
    choice: { value: href, label, icon, detail: "Page" },
    texts: [label],
  }));
  const dags = (wantsDags ? (found.data?.dags ?? []) : []).map(
    ({ dagId, displayName, description, tags }) => ({
      choice: {
        value: dagAddress(dagId),
        label: dagId,
        icon: Workflow,
        detail: displayName || description,
      },
      texts: [dagId, displayName, ...tags],
    }),
  );
  const matches = bestMatches([...pages, ...dags], search, ({ texts }) => texts);
  const choices: Choice[] = matches.slice(0, MOST_SHOWN).map(({ choice }) => choice);
  if (wantsDags) {
    choices.push({
      value: address(["dags"], { search }),
      label: `All DAGs that match “${search}”`,
      icon: ListFilter,
    });
  }
  return (
    <Picker
      label="Search DAGs and pages"
      text={text}
      onType={setText}
      choices={choices}
      onPick={navigate}
      onClose={onClose}
    />
  );
}
