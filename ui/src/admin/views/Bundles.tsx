import { RefreshCw } from "lucide-react";
import { Link } from "wouter";
import { address } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { useAction, usePagedRpc } from "@/data/rpc";
import { counted, formatNumber } from "@/data/text";
import { type Bundle, BundleService } from "@/gen/tradewind/v1/bundle_service_pb";
import { IconButton } from "@/kit/Button";
import { Badge, Notice } from "@/kit/feedback";
import type { Column } from "@/kit/Table";
import { Missing, Time } from "@/kit/Time";
import styles from "../parts/admin.module.css";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { ChoiceField, Form, TextField } from "../parts/Form";
import { useTeams } from "../parts/Section";

const rpc = BundleService.method;
const KINDS = [
  { value: "git", label: "A git repository" },
  { value: "folder", label: "A folder on the parser's machine" },
];
const VERSIONS = [
  { value: "0", label: "As its files show" },
  { value: "2", label: "Airflow 2" },
  { value: "3", label: "Airflow 3" },
];

function sourceOf({ source }: Bundle): string {
  if (source.case !== "git") return source.value ?? "";
  const { url, ref, subfolder } = source.value;
  return [url, ref && `at ${ref}`, subfolder && `in ${subfolder}`].filter(Boolean).join(" ");
}

function statusOf({ status }: Bundle) {
  if (status?.error)
    return <span className={`${styles.wrapped} ${styles.problem}`}>{status.error}</span>;
  if (!status?.failingFileCount) {
    return status?.dagCount ? <Badge tone="success">No errors</Badge> : <Badge>No DAGs yet</Badge>;
  }
  return (
    <Link href={address(["dags"], { show: "import-errors" })}>
      <Badge tone="danger">{counted(status.failingFileCount, "failing file")}</Badge>
    </Link>
  );
}

const COLUMNS: Column<Bundle>[] = [
  { header: "Status", width: "minmax(7rem, 1.3fr)", cell: statusOf },
  { header: "Team", width: "minmax(5rem, 0.6fr)", hideOnPhone: true, cell: (each) => each.team },
  { header: "Source", width: "minmax(10rem, 2fr)", hideOnPhone: true, cell: sourceOf },
  {
    header: "Fetched",
    width: "8.5rem",
    hideOnPhone: true,
    cell: ({ status }) => (
      <>
        <Time relative value={status?.fetchedAt} />
        {status?.commit && <code title={status.commit}>{status.commit.slice(0, 7)}</code>}
      </>
    ),
  },
  {
    header: "Rules",
    width: "4.5rem",
    hideOnPhone: true,
    cell: ({ status }) =>
      status?.airflowVersion ? `Airflow ${status.airflowVersion}` : <Missing />,
  },
  {
    header: "DAGs",
    width: "3rem",
    align: "end",
    hideOnPhone: true,
    cell: ({ status }) => formatNumber(status?.dagCount ?? 0),
  },
];

export function Bundles() {
  const can = useCan();
  const rows = usePagedRpc(rpc.listBundles, {}, (page) => page.bundles, {
    all: true,
    live: { stale: (changes) => changes.importErrors || changes.dagIds.size > 0 },
  });
  const may = (bundle: Bundle) => can("bundles.edit", bundle.team);
  return (
    <Collection
      noun="bundle"
      rows={rows}
      idOf={(bundle) => bundle.name}
      wordsOf={(bundle) => [bundle.name, bundle.team, sourceOf(bundle)]}
      columns={COLUMNS}
      whenEmpty="Add one, or start a parser with --dags."
      mayCreate={can("bundles.edit")}
      form={(editing) => <BundleForm {...editing} readOnly={editing.item && !may(editing.item)} />}
      opening={{ may, read: async (name) => (await call(rpc.getBundle, { name })).bundle }}
      rowAction={({ name, team }) => can("bundles.refresh", team) && <Refresh name={name} />}
      removal={{
        may,
        run: ({ name }) => call(rpc.deleteBundle, { name }),
        consequence: "Its DAGs get no more runs. Their history stays, and unfinished runs go on.",
      }}
    />
  );
}

function Refresh({ name }: { name: string }) {
  const refresh = useAction(rpc.refreshBundle, {
    success: ({ bundle }) => `Read ${name}: ${counted(bundle?.status?.dagCount ?? 0, "DAG")}.`,
  });
  return (
    <IconButton
      size="small"
      icon={RefreshCw}
      label={`Refresh ${name}`}
      busy={refresh.isPending}
      onClick={() => refresh.mutate({ name })}
    />
  );
}

function BundleForm(props: Editing<Bundle> & { readOnly?: boolean }) {
  const { item } = props;
  const teams = useTeams("bundles.edit");
  const git = item?.source.case === "git" ? item.source.value : undefined;
  const draft = useDraft({
    name: item?.name ?? "",
    team: item?.team ?? teams[0] ?? "",
    kind: (item?.source.case ?? "git") as string,
    folder: item?.source.case === "folder" ? item.source.value : "",
    url: git?.url ?? "",
    ref: git?.ref ?? "",
    subfolder: git?.subfolder ?? "",
    connId: git?.connId ?? "",
    interval: `${git?.interval?.seconds ?? ""}`,
    airflowVersion: `${item?.airflowVersion ?? 0}`,
    environment: item?.environment ?? "",
  });
  const { values, bind } = draft;
  const repository = {
    url: values.url.trim(),
    ref: values.ref.trim(),
    subfolder: values.subfolder.trim(),
    connId: values.connId.trim(),
    interval: values.interval ? { seconds: BigInt(Number(values.interval) | 0) } : undefined,
  };
  const bundle = {
    name: values.name.trim(),
    team: values.team,
    airflowVersion: Number(values.airflowVersion),
    environment: values.environment.trim(),
    source:
      values.kind === "git"
        ? { case: "git" as const, value: repository }
        : { case: "folder" as const, value: values.folder.trim() },
  };
  const updateMask = { paths: [values.kind, "airflow_version", "environment"] };
  return (
    <Form
      {...props}
      draft={draft}
      noun="bundle"
      name={bundle.name}
      team={item?.team}
      create={() => call(rpc.createBundle, { bundle })}
      update={() => call(rpc.updateBundle, { bundle, updateMask })}
    >
      {item && !item.status?.declared && (
        <Notice>A parser was started with this folder. Once saved, it is defined here.</Notice>
      )}
      {!item && <TextField half label="Name" required {...bind("name")} />}
      {!item && <ChoiceField half label="Team" options={teams} {...bind("team")} />}
      <ChoiceField label="Source" options={KINDS} {...bind("kind")} />
      {values.kind === "folder" ? (
        <TextField label="Folder" required hint="An absolute path." {...bind("folder")} />
      ) : (
        <>
          <TextField label="URL" required hint="Without a password." {...bind("url")} />
          <TextField half label="Branch, tag or commit" placeholder="Default" {...bind("ref")} />
          <TextField half label="Subfolder" placeholder="All of it" {...bind("subfolder")} />
          <TextField half label="Connection" hint="Holds the token or key." {...bind("connId")} />
          <TextField
            half
            label="Seconds between fetches"
            type="number"
            min={0}
            max={2 ** 31 - 1}
            placeholder="60"
            hint="0 fetches only on request."
            {...bind("interval")}
          />
        </>
      )}
      <ChoiceField half label="Rules" options={VERSIONS} {...bind("airflowVersion")} />
      <TextField half label="Python environment" placeholder="Default" {...bind("environment")} />
    </Form>
  );
}
