import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { useQueryChoice } from "@/data/location";
import { type Grant, GrantService } from "@/gen/tradewind/v1/grant_service_pb";
import { Notice } from "@/kit/feedback";
import { Segmented } from "@/kit/fields";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { ChoiceField, Form, TextField } from "../parts/Form";
import { HoldingFields, scopeOf, useGrants, useManages, useNewHolding } from "../parts/grants";

const rpc = GrantService.method;

const VIEWS = [
  { value: "all", label: "All" },
  { value: "user", label: "Users" },
  { value: "group", label: "Groups" },
  { value: "service-account", label: "Service accounts" },
] as const;

const SUBJECTS: Record<string, { label: string; asks?: string; hint?: string; warning?: string }> =
  {
    user: { label: "A user", asks: "Username" },
    group: {
      label: "A group at a sign-in provider",
      asks: "Provider and group",
      hint: "Such as okta/data-eng, or github/ORG/TEAM.",
    },
    "service-account": { label: "A service account", asks: "Service account" },
    tasks: { label: "A team's tasks", asks: "Their team" },
    provider: {
      label: "All who sign in at a provider",
      asks: "Provider",
      warning: "If anyone can get an account there, as at GitHub or Google, anyone gets this role.",
    },
    anonymous: {
      label: "Everyone, without signing in",
      warning: "Anyone who can reach this server gets this role.",
    },
  };

export function Grants() {
  const manages = useManages();
  const [view, setView] = useQueryChoice("of", ["all", "user", "group", "service-account"]);
  const all = useGrants();
  const items = all.items.filter((each) => view === "all" || each.subject.startsWith(`${view}:`));
  return (
    <Collection<Grant>
      noun="grant"
      rows={{ ...all, items }}
      idHeader="Subject"
      idOf={({ subject, role, team, dagId }) => [subject, role, team, dagId].join("\n")}
      nameOf={(grant) => grant.subject}
      describe={(grant) => `of ${grant.role} ${scopeOf(grant)} to ${grant.subject}`}
      wordsOf={({ subject, role, team, dagId }) => [subject, role, team, dagId]}
      columns={[
        { header: "Role", width: "minmax(4rem, 0.6fr)", cell: (grant) => grant.role },
        { header: "Where", width: "minmax(5rem, 1fr)", cell: scopeOf },
      ]}
      filters={
        <Segmented label="Kind of subject" options={VIEWS} value={view} onChange={setView} />
      }
      whenEmpty="Give a role to a user, to a group of your sign-in provider or to a program."
      mayCreate={useCan()("access.edit")}
      form={(editing) => <GrantForm kind={view === "all" ? "user" : view} {...editing} />}
      removal={{
        verb: "Revoke",
        may: (grant) => manages(grant.team),
        run: (grant) => call(rpc.deleteGrant, { grant }),
        consequence: "It stops holding within 5 seconds.",
      }}
    />
  );
}

function GrantForm({ kind, ...editing }: Editing<Grant> & { kind: string }) {
  const draft = useDraft({ kind, name: "", holding: useNewHolding() });
  const { values } = draft;
  const { asks, hint, warning } = SUBJECTS[values.kind] ?? {};
  const subject = asks ? `${values.kind}:${values.name.trim()}` : values.kind;
  const options = Object.entries(SUBJECTS).map(([value, { label }]) => ({ value, label }));
  return (
    <Form
      {...editing}
      draft={draft}
      noun="grant"
      name={`to ${subject}`}
      create={() => call(rpc.createGrant, { grant: { subject, ...values.holding } })}
    >
      <ChoiceField half={Boolean(asks)} label="For" options={options} {...draft.bind("kind")} />
      {asks && <TextField half label={asks} hint={hint} required {...draft.bind("name")} />}
      {warning && <Notice tone="warning">{warning}</Notice>}
      <HoldingFields {...draft.bind("holding")} />
    </Form>
  );
}
