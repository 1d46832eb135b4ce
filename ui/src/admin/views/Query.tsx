import { useMutation } from "@tanstack/react-query";
import { Database, Download, Play, Square } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { useCan } from "@/data/caller";
import { call, messageOf } from "@/data/client";
import { useQueryChoice, useQueryState } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import { createStore } from "@/data/store";
import { counted } from "@/data/text";
import { ConnectionService } from "@/gen/tradewind/v1/connection_service_pb";
import {
  type QueryCell,
  QueryService,
  type RunQueryResponse,
} from "@/gen/tradewind/v1/query_service_pb";
import { Button } from "@/kit/Button";
import { CodeEditor } from "@/kit/CodeEditor";
import { download } from "@/kit/download";
import { EmptyState, Loading, Notice } from "@/kit/feedback";
import { Checkbox } from "@/kit/fields";
import { Toolbar } from "@/kit/Page";
import { type Column, Table } from "@/kit/Table";
import styles from "../parts/admin.module.css";
import { ChoiceField, TextField } from "../parts/Form";
import { Section, useChosenTeam } from "../parts/Section";
import { useEnvironment } from "../parts/useEnvironment";

// A statement may hold a secret, so it stays out of the address and the browser's storage.
const statement = createStore("");
const LIMITS = ["1000", "10000", "100000"] as const;
const SAMPLED_ROWS = 100;

export function Query() {
  const can = useCan();
  const { team, picker } = useChosenTeam("queries.run");
  const [connId, setConnId] = useQueryState("connection");
  const [limit, setLimit] = useQueryChoice("rows", LIMITS);
  const [wantsWrites, setWantsWrites] = useState(false);
  const allowWrites = wantsWrites && can("queries.write", team);
  const sql = statement.use();
  const environment = useEnvironment(team);
  const stored = usePagedRpc(
    ConnectionService.method.listConnections,
    { team, pageSize: 1000 },
    (page) => page.connections,
    { enabled: can("connections.read", team) },
  );

  const running = useRef<AbortController>(undefined);
  useEffect(() => () => running.current?.abort(), []);
  const query = useMutation({
    async mutationFn() {
      running.current = new AbortController();
      const { signal } = running.current;
      const request = { connId: connId.trim(), team, sql, allowWrites, maxRows: Number(limit) };
      try {
        const options = { bundle: environment.bundle, includeCsv: true };
        const result = await call(QueryService.method.runQuery, { ...request, ...options }, signal);
        return { result, connId: request.connId };
      } catch (error) {
        if (!signal.aborted) throw error;
        throw new Error(`It was stopped.${allowWrites ? " It may have taken effect." : ""}`);
      }
    },
    gcTime: 0,
  });
  const isReady = Boolean(connId.trim() && sql.trim()) && !query.isPending;
  const run = () => isReady && query.mutate();

  return (
    <Section actions={picker}>
      <div className={`stack ${styles.statement}`}>
        <div className={styles.controls}>
          <TextField
            label="Connection"
            suggestions={stored.items.map((each) => each.connId)}
            value={connId}
            onChange={setConnId}
          />
          <ChoiceField
            label="At most"
            options={LIMITS.map((value) => ({ value, label: counted(Number(value), "row") }))}
            value={limit}
            onChange={setLimit}
          />
          {environment.field}
        </div>
        <CodeEditor
          label="SQL"
          language="sql"
          placeholder="One statement. Ctrl-Enter runs it."
          maxHeight="30dvh"
          value={sql}
          onChange={statement.set}
          onSubmit={run}
        />
        <Toolbar>
          <Button
            variant={allowWrites ? "danger" : "primary"}
            icon={Play}
            disabled={!isReady}
            busy={query.isPending}
            onClick={run}
          >
            {allowWrites ? "Run and commit" : "Run"}
          </Button>
          {query.isPending && (
            <Button icon={Square} onClick={() => running.current?.abort()}>
              Stop
            </Button>
          )}
          {can("queries.write", team) && (
            <Checkbox label="Allow writes" checked={wantsWrites} onChange={setWantsWrites} />
          )}
        </Toolbar>
      </div>
      {query.isIdle && (
        <EmptyState icon={Database} title="Name a connection and run a statement">
          It only reads unless writes are allowed, and it is kept in the audit log.
        </EmptyState>
      )}
      {query.isPending && <Loading label="Running" />}
      {query.error && (
        <div role="alert" className={styles.message}>
          <Notice tone="danger">
            {messageOf(query.error).replace("--allow-writes", "“Allow writes”")}
          </Notice>
        </div>
      )}
      {query.data && <Result {...query.data} />}
    </Section>
  );
}

const textOf = (cell?: QueryCell) => `${cell?.value.value ?? "NULL"}`;

/** A row is its number, since two may be alike. */
function columnsOf({ columns, rows }: RunQueryResponse): Column<number>[] {
  const sample = rows.slice(0, SAMPLED_ROWS);
  return columns.map((name, index) => {
    const cells = sample.map((row) => row.cells[index]);
    const longest = Math.max(4, name.length, ...cells.map((cell) => textOf(cell).length));
    const width = Math.min(longest + 2, 48);
    return {
      header: columns.indexOf(name) < index ? `${name} (${index + 1})` : name,
      width: `minmax(${width * 8}px, ${width}fr)`,
      align: cells.some((cell) => cell?.value.case === "number") ? "end" : "start",
      cell(row) {
        const cell = rows[row]?.cells[index];
        return cell?.value.case ? textOf(cell) : <i className="muted">NULL</i>;
      },
    };
  });
}

function Result({ result, connId }: { result: RunQueryResponse; connId: string }) {
  const columns = useMemo(() => columnsOf(result), [result]);
  const rows = useMemo(() => [...result.rows.keys()], [result]);
  const { affectedRows, truncated, csv } = result;
  if (columns.length === 0) {
    const affected = affectedRows !== undefined && `${counted(affectedRows, "row")} affected.`;
    return (
      <div role="status">
        <Notice tone="success" title="Done">
          {affected}
        </Notice>
      </div>
    );
  }
  // The name says so too, since the file outlives the page.
  const name = `${connId}${truncated ? `-first-${rows.length}-rows` : ""}.csv`;
  const save = (
    <Button icon={Download} onClick={() => download(name, csv, "text/csv")}>
      Download CSV
    </Button>
  );
  const count = counted(rows.length, "row");
  return (
    <>
      <Toolbar end={save}>
        <strong role="status">{truncated ? `The first ${count}; there are more` : count}</strong>
      </Toolbar>
      <Table
        label="Result"
        columns={columns}
        rows={rows}
        rowKey={String}
        rowHeight={30}
        empty={<EmptyState title="It found no rows" />}
      />
    </>
  );
}
