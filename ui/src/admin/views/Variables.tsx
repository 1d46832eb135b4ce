import { Download, Upload } from "lucide-react";
import { useState } from "react";
import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { useAction, usePagedRpc } from "@/data/rpc";
import { counted } from "@/data/text";
import type { Variable } from "@/gen/tradewind/v1/resources_pb";
import { VariableService } from "@/gen/tradewind/v1/variable_service_pb";
import { Button } from "@/kit/Button";
import { ConfirmDialog } from "@/kit/Dialog";
import { download } from "@/kit/download";
import { Checkbox, Field, Switch } from "@/kit/fields";
import { Collection, type Editing, useSearchText } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { DescriptionField, FileInput, Form, TextField } from "../parts/Form";
import { useChosenTeam } from "../parts/Section";
import { mayChange, SecretField, SharedField, sharedBadge } from "../parts/secrets";
import { useChange } from "../parts/useChange";

const rpc = VariableService.method;
const LONGEST_SHOWN = 1000;
const LARGEST_FILE_MIB = 4;

export function Variables() {
  const can = useCan();
  const { team, picker } = useChosenTeam("variables.read");
  // Showing them is audited, so it is asked for in each team and is no part of the address.
  const [shownTeam, showTeam] = useState<string>();
  const includeSecrets = shownTeam === team;
  const request = { team, keyContains: useSearchText(), includeSecrets, includeTotalSize: true };
  const mayReveal = can("secrets.reveal", team);
  const may = (variable: Variable) => mayChange(can, "variables.edit", variable);
  const mayEdit = can("variables.edit", team);
  return (
    <Collection<Variable>
      key={team}
      noun="variable"
      team={team}
      rows={usePagedRpc(rpc.listVariables, request, (page) => page.variables)}
      idHeader="Key"
      idOf={(variable) => variable.key}
      badges={sharedBadge}
      columns={[
        includeSecrets && {
          header: "Value",
          width: "minmax(6rem, 2fr)",
          cell: (v) => v.value.slice(0, LONGEST_SHOWN),
        },
        {
          hideOnPhone: includeSecrets,
          header: "Description",
          width: "minmax(6rem, 2fr)",
          cell: (v) => v.description,
        },
      ]}
      filters={
        <>
          {picker}
          {mayReveal && (
            <Switch
              label="Show values"
              checked={includeSecrets}
              onChange={(on) => showTeam(on ? team : undefined)}
            />
          )}
        </>
      }
      actions={
        <>
          {mayEdit && <Import team={team} />}
          {mayReveal && <Export team={team} />}
        </>
      }
      whenEmpty="Add one, and a task can read it with Variable.get."
      mayCreate={mayEdit}
      form={(editing) => <VariableForm team={team} {...editing} />}
      opening={{
        may,
        read: async (key) => (await call(rpc.getVariable, { key, team })).variable,
      }}
      removal={{
        may,
        run: ({ key, team }) => call(rpc.deleteVariable, { key, team }),
        consequence: "Tasks and DAG files that read it without a default will fail.",
      }}
    />
  );
}

function VariableForm({ team, ...editing }: Editing<Variable> & { team: string }) {
  const can = useCan();
  const { item } = editing;
  const { key = "", value = "", description = "", shared = false } = item ?? {};
  const draft = useDraft({ key, value, description, shared });
  const variable = { ...draft.values, key: item?.key ?? draft.values.key.trim() };
  const reveal = async () =>
    (await call(rpc.getVariable, { key, team, includeSecrets: true })).variable?.value ?? "";
  return (
    <Form
      {...{ ...editing, draft, team }}
      noun="variable"
      name={variable.key}
      readOnly={item && !mayChange(can, "variables.edit", item)}
      create={() => call(rpc.createVariable, { variable, team })}
      update={() => call(rpc.updateVariable, { variable, team, updateMask: draft.updateMask })}
    >
      {!item && <TextField label="Key" required {...draft.bind("key")} />}
      <SecretField
        multiline
        label="Value"
        reveal={can("secrets.reveal", team) ? reveal : undefined}
        {...draft.bind("value")}
      />
      <DescriptionField {...draft.bind("description")} />
      <SharedField {...draft.bind("shared")} />
    </Form>
  );
}

function Export({ team }: { team: string }) {
  const action = useAction(rpc.exportVariables, {
    invalidates: [],
    onSuccess: ({ json }) => download(`variables-${team}.json`, json, "application/json"),
  });
  return (
    <Button icon={Download} busy={action.isPending} onClick={() => action.mutate({ team })}>
      Export
    </Button>
  );
}

function Import({ team }: { team: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button icon={Upload} onClick={() => setOpen(true)}>
        Import
      </Button>
      {isOpen && <ImportDialog team={team} onClose={() => setOpen(false)} />}
    </>
  );
}

function ImportDialog({ team, onClose }: { team: string; onClose(): void }) {
  const [file, setFile] = useState<File>();
  const [replaces, setReplaces] = useState(false);
  const change = useChange(async () => {
    if (!file) return;
    if (file.size > LARGEST_FILE_MIB * 2 ** 20) {
      throw new Error(`The file is over ${LARGEST_FILE_MIB} MiB. Use tradewind variables import.`);
    }
    const { imported, kept } = await call(rpc.importVariables, {
      team,
      fileName: file.name,
      fileContent: new Uint8Array(await file.arrayBuffer()),
      keepExisting: !replaces,
    });
    onClose();
    const left = kept.length ? `, and left alone ${kept.length} that existed` : "";
    return `Imported ${counted(imported.length, "variable")}${left}.`;
  });
  return (
    <ConfirmDialog
      title="Import variables"
      description={`Into the team ${team}: all of them or, on an error, none.`}
      confirm="Import"
      disabled={!file}
      action={change}
      onConfirm={change.mutate}
      onClose={onClose}
    >
      <Field label="File" hint="JSON, as Airflow exports it, or KEY=value lines in a .env file.">
        <FileInput accept=".json,.env" onChange={setFile} />
      </Field>
      <Checkbox label="Replace those that exist" checked={replaces} onChange={setReplaces} />
    </ConfirmDialog>
  );
}
