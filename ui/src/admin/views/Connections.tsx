import { PlugZap } from "lucide-react";
import { useState } from "react";
import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { useAction, usePagedRpc } from "@/data/rpc";
import { ConnectionService } from "@/gen/tradewind/v1/connection_service_pb";
import { QueryService } from "@/gen/tradewind/v1/query_service_pb";
import type { Connection } from "@/gen/tradewind/v1/resources_pb";
import { Button, IconButton } from "@/kit/Button";
import { CodeEditor } from "@/kit/CodeEditor";
import { ErrorNotice, Notice } from "@/kit/feedback";
import { Field } from "@/kit/fields";
import { toast } from "@/kit/toast";
import { Collection, type Editing, useSearchText } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { DescriptionField, Form, TextField } from "../parts/Form";
import { useChosenTeam } from "../parts/Section";
import { MASK, mayChange, SecretField, SharedField, sharedBadge } from "../parts/secrets";
import { useEnvironment } from "../parts/useEnvironment";

const rpc = ConnectionService.method;
const USUAL_TYPES =
  `aws databricks docker fs ftp generic google_cloud_platform http kubernetes mongo
  mssql mysql oracle postgres redis redshift sftp slack smtp snowflake sqlite ssh trino wasb`.split(
    /\s+/,
  );

export function Connections() {
  const can = useCan();
  const { team, picker } = useChosenTeam("connections.read");
  const request = { team, connIdContains: useSearchText(), includeTotalSize: true };
  const { bundle } = useEnvironment(team);
  const may = (connection: Connection) => mayChange(can, "connections.edit", connection);
  return (
    <Collection<Connection>
      key={team}
      noun="connection"
      team={team}
      rows={usePagedRpc(rpc.listConnections, request, (page) => page.connections)}
      idHeader="Id"
      idOf={(connection) => connection.connId}
      badges={sharedBadge}
      columns={[
        { header: "Type", width: "minmax(5rem, 0.6fr)", cell: (each) => each.connType },
        { header: "Address", width: "minmax(8rem, 1.5fr)", hideOnPhone: true, cell: addressOf },
        { header: "Login", hideOnPhone: true, cell: (each) => each.login },
        { header: "Description", hideOnPhone: true, cell: (each) => each.description },
      ]}
      filters={picker}
      whenEmpty="Add one, and an operator can name it as its conn_id."
      mayCreate={can("connections.edit", team)}
      form={(editing) => <ConnectionForm team={team} {...editing} />}
      opening={{
        may,
        read: async (connId) => (await call(rpc.getConnection, { connId, team })).connection,
      }}
      rowAction={({ connId }) =>
        can("connections.test", team) && <TestButton {...{ connId, team, bundle }} />
      }
      removal={{
        may,
        run: ({ connId, team }) => call(rpc.deleteConnection, { connId, team }),
        consequence: "Tasks that use it will fail.",
      }}
    />
  );
}

function addressOf({ host = "", port, schema }: Connection): string {
  return host + (port ? `:${port}` : "") + (schema ? `/${schema}` : "");
}

function TestButton(request: { connId: string; team: string; bundle: string }) {
  const { connId } = request;
  const test = useAction(QueryService.method.testConnection, {
    invalidates: [],
    onSuccess: ({ ok, message }) =>
      ok ? toast.success(`${connId} works.`) : toast.error(`${connId} does not work: ${message}`),
  });
  return (
    <IconButton
      size="small"
      icon={PlugZap}
      label={`Test ${connId}`}
      busy={test.isPending}
      onClick={() => test.mutate(request)}
    />
  );
}

function flawOfExtra(extra: string): string | undefined {
  if (!extra.trim() || extra === MASK) return;
  try {
    JSON.parse(extra);
    if (!extra.trim().startsWith("{")) return "It must be an object, in { }.";
  } catch (error) {
    return `This is not JSON: ${(error as Error).message}`;
  }
}

function valuesOf(connection: Partial<Connection> = {}) {
  const { connId = "", connType = "", host = "", schema = "", login = "", port } = connection;
  const { password = "", extra = "", description = "", shared = false } = connection;
  const address = { host, port: `${port ?? ""}`, schema };
  return { connId, connType, ...address, login, password, extra, description, shared };
}

/** A field that is left empty is unset, so that a hook gets None. Pasted spaces are dropped. */
function connectionOf(values: ReturnType<typeof valuesOf>) {
  return {
    connId: values.connId.trim(),
    connType: values.connType.trim(),
    host: values.host.trim() || undefined,
    port: values.port ? Number(values.port) : undefined,
    schema: values.schema.trim() || undefined,
    login: values.login.trim() || undefined,
    password: values.password || undefined,
    extra: values.extra.trim() || undefined,
    description: values.description || undefined,
    shared: values.shared,
  };
}

function ConnectionForm({ team, ...editing }: Editing<Connection> & { team: string }) {
  const can = useCan();
  const { item } = editing;
  const draft = useDraft(valuesOf(item));
  const connection = { ...connectionOf(draft.values), ...(item && { connId: item.connId }) };
  const flaw = flawOfExtra(draft.values.extra);
  const environment = useEnvironment(team);
  const test = useAction(QueryService.method.testUnsavedConnection, {
    inlineError: true,
    invalidates: [],
  });
  const [tested, setTested] = useState<object>();
  function runTest() {
    setTested(draft.values);
    test.mutate({ connection, team, bundle: environment.bundle });
  }
  const mayTest = can("connections.test", team);
  const verdict = test.data && (
    <div role="status">
      <Notice
        tone={test.data.ok ? "success" : "danger"}
        title={test.data.ok ? "It works" : "It does not work"}
      >
        {test.data.message}
      </Notice>
    </div>
  );
  return (
    <Form
      {...{ ...editing, draft, team }}
      noun="connection"
      name={connection.connId}
      readOnly={item && !mayChange(can, "connections.edit", item)}
      invalid={Boolean(flaw)}
      create={() => call(rpc.createConnection, { connection, team })}
      update={() => call(rpc.updateConnection, { connection, team, updateMask: draft.updateMask })}
      action={
        mayTest && (
          <Button
            icon={PlugZap}
            busy={test.isPending}
            disabled={!connection.connType || Boolean(flaw)}
            onClick={runTest}
          >
            Test
          </Button>
        )
      }
      // A verdict holds only for the values that were tested.
      notice={
        tested === draft.values && (verdict || (test.error && <ErrorNotice error={test.error} />))
      }
    >
      {!item && <TextField half label="Id" required {...draft.bind("connId")} />}
      <TextField
        half={!item}
        label="Type"
        required
        suggestions={USUAL_TYPES}
        {...draft.bind("connType")}
      />
      <TextField half label="Host" {...draft.bind("host")} />
      <TextField half label="Port" type="number" min={0} max={65535} {...draft.bind("port")} />
      <TextField half label="Schema or database" {...draft.bind("schema")} />
      <TextField half label="Login" {...draft.bind("login")} />
      <SecretField label="Password" {...draft.bind("password")} />
      <Field
        label="Extra"
        error={flaw}
        hint={item?.extra ? `${MASK} stands for a stored value, which is kept.` : "A JSON object."}
      >
        <CodeEditor label="Extra" language="json" minHeight="4rem" {...draft.bind("extra")} />
      </Field>
      <DescriptionField {...draft.bind("description")} />
      <SharedField {...draft.bind("shared")} />
      {mayTest && environment.field}
    </Form>
  );
}
