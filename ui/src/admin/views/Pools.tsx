import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { usePagedRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import { PoolService } from "@/gen/tradewind/v1/pool_service_pb";
import type { Pool, Pool_Usage } from "@/gen/tradewind/v1/resources_pb";
import type { Column } from "@/kit/Table";
import { Missing } from "@/kit/Time";
import { Collection, type Editing, useSearchText } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { DescriptionField, Form, TextField } from "../parts/Form";
import { FOLLOWS_TASKS, Meter } from "../parts/Meter";
import { useChosenTeam } from "../parts/Section";

const rpc = PoolService.method;

function slotsColumn(header: string, slotsOf: (usage: Pool_Usage) => number): Column<Pool> {
  return {
    header,
    width: "4.5rem",
    align: "end",
    hideOnPhone: true,
    cell: ({ usage }) => (usage && slotsOf(usage) ? formatNumber(slotsOf(usage)) : <Missing />),
  };
}

const COLUMNS: Column<Pool>[] = [
  {
    header: "Slots in use",
    cell: ({ usage, slots }) =>
      usage ? (
        <Meter used={usage.runningSlots + usage.queuedSlots} limit={slots} />
      ) : (
        "Unknown while no scheduler leads"
      ),
  },
  slotsColumn("Waiting", (usage) => usage.scheduledSlots),
  slotsColumn("Deferred", (usage) => usage.deferredSlots),
  {
    header: "Description",
    width: "minmax(8rem, 1.5fr)",
    hideOnPhone: true,
    cell: (pool) => pool.description,
  },
];

export function Pools() {
  const { team, picker } = useChosenTeam("pools.read");
  const mayEdit = useCan()("pools.edit", team);
  const request = { team, nameContains: useSearchText(), includeTotalSize: true };
  return (
    <Collection
      key={team}
      noun="pool"
      team={team}
      rows={usePagedRpc(rpc.listPools, request, (page) => page.pools, { live: FOLLOWS_TASKS })}
      idOf={(pool) => pool.name}
      columns={COLUMNS}
      filters={picker}
      whenEmpty="Add one, and name it as a task's pool."
      mayCreate={mayEdit}
      form={(editing) => <PoolForm team={team} readOnly={!mayEdit} {...editing} />}
      opening={{
        may: () => mayEdit,
        read: async (name) => (await call(rpc.getPool, { name, team })).pool,
      }}
      removal={{
        may: (pool) => mayEdit && pool.name !== "default_pool",
        run: ({ name, team }) => call(rpc.deletePool, { name, team }),
        consequence: "Tasks that name it will wait until it exists again.",
      }}
    />
  );
}

function PoolForm(props: Editing<Pool> & { team: string; readOnly: boolean }) {
  const { item, team } = props;
  const { name = "", slots = "", description = "" } = item ?? {};
  const draft = useDraft({ name, slots: `${slots}`, description });
  const { values, updateMask } = draft;
  const pool = { ...values, name: item?.name ?? values.name.trim(), slots: Number(values.slots) };
  return (
    <Form
      {...props}
      draft={draft}
      noun="pool"
      name={pool.name}
      create={() => call(rpc.createPool, { pool, team })}
      update={() => call(rpc.updatePool, { pool, team, updateMask })}
    >
      {!item && <TextField label="Name" required {...draft.bind("name")} />}
      <TextField
        label="Slots"
        type="number"
        required
        min={-1}
        max={2 ** 31 - 1}
        hint="-1 for no limit. Lowering it stops no task that is running."
        {...draft.bind("slots")}
      />
      <DescriptionField {...draft.bind("description")} />
    </Form>
  );
}
