import { SearchX } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { dagAddress } from "@/data/addresses";
import { prettyJson } from "@/data/json";
import { setQuery, useQueryString, useQueryTime } from "@/data/location";
import { useZone } from "@/data/preferences";
import { usePagedRpc } from "@/data/rpc";
import { type AuditEvent, AuditService } from "@/gen/tradewind/v1/audit_service_pb";
import { Button } from "@/kit/Button";
import { Code } from "@/kit/Code";
import { Dialog } from "@/kit/Dialog";
import { Badge, EmptyState } from "@/kit/feedback";
import { Checkbox, Field, SearchInput } from "@/kit/fields";
import { Fact, Facts, Toolbar } from "@/kit/Page";
import { Popover } from "@/kit/Popover";
import { type Column, Table } from "@/kit/Table";
import { TeamFilter } from "@/kit/TeamFilter";
import { TextButton } from "@/kit/TextButton";
import { DateTimeInput, Time } from "@/kit/Time";
import { useIsPhone } from "@/kit/useIsPhone";
import { detailsOf } from "../parts/details";
import { Section } from "../parts/Section";

const LONGEST_LINE = 200;
const FILTERS = ["actor", "action", "dag", "team", "address", "denied", "since", "until"];

/** A value that narrows the list to itself. */
function only(key: string, value: string) {
  return (
    <TextButton title={`Only ${value}`} onClick={() => setQuery({ [key]: value }, { push: true })}>
      {value}
    </TextButton>
  );
}

function outcomeOf({ outcome, denied, count }: AuditEvent) {
  if (outcome === "OK") return <span className="muted">OK</span>;
  const word = denied ? "Denied" : outcome === "UNKNOWN" ? "Unknown" : "Failed";
  return (
    <Badge tone={denied ? "danger" : "warning"} title={outcome}>
      {count > 1 ? `${word} ×${count}` : word}
    </Badge>
  );
}

function columns(open: (event: AuditEvent) => void, isPhone: boolean): Column<AuditEvent>[] {
  return [
    {
      header: "When",
      width: isPhone ? "4rem" : "9.5rem",
      cell: (event) => (
        <TextButton onClick={() => open(event)}>
          <Time relative={isPhone} value={event.occurredAt} />
        </TextButton>
      ),
    },
    { header: "Who", width: "minmax(4rem, 1fr)", cell: (event) => only("actor", event.actor) },
    { header: "Did", width: "minmax(6rem, 1.4fr)", cell: (event) => only("action", event.action) },
    { header: "Outcome", width: isPhone ? "4rem" : "5.5rem", cell: outcomeOf },
    {
      header: "On",
      hideOnPhone: true,
      cell: ({ dagId, team }) => (dagId ? <Link href={dagAddress(dagId)}>{dagId}</Link> : team),
    },
    {
      header: "Details",
      width: "minmax(10rem, 3fr)",
      hideOnPhone: true,
      cell(event) {
        const line = detailsOf(event.detailsJson).slice(0, LONGEST_LINE);
        return (
          line && (
            <TextButton className="mono" onClick={() => open(event)}>
              {line}
            </TextButton>
          )
        );
      },
    },
    {
      header: "From",
      width: "6rem",
      hideOnPhone: true,
      cell: ({ address }) => address && only("address", address),
    },
  ];
}

function EventDialog({ event, onClose }: { event: AuditEvent; onClose(): void }) {
  const { sql } = JSON.parse(event.detailsJson || "{}");
  return (
    <Dialog title={event.action} description={<Time value={event.occurredAt} />} onClose={onClose}>
      <Facts list>
        <Fact label="Who">
          {event.actor} ({event.actorKind.replace("_", " ")})
        </Fact>
        <Fact label="Outcome">{event.outcome}</Fact>
        {event.address && <Fact label="From">{event.address}</Fact>}
        {event.team && <Fact label="Team">{event.team}</Fact>}
        {event.dagId && <Fact label="DAG">{event.dagId}</Fact>}
      </Facts>
      {typeof sql === "string" && <Code language="sql" code={sql} />}
      <Code language="json" code={prettyJson(event.detailsJson || "{}")} />
    </Dialog>
  );
}

export function Audit() {
  const [opened, open] = useState<AuditEvent>();
  const isPhone = useIsPhone();
  const query = useQueryString();
  const zone = useZone();
  const text = (key: string) => query.get(key)?.trim() ?? "";
  const bind = (key: string) => ({
    value: query.get(key) ?? "",
    onChange: (value: string) => setQuery({ [key]: value }),
  });
  const bounds = { since: useQueryTime("since"), until: useQueryTime("until") };
  const request = {
    actor: text("actor"),
    actions: text("action") ? text("action").split(/\s*,\s*/) : [],
    dagId: text("dag"),
    team: text("team"),
    address: text("address"),
    onlyDenied: query.has("denied"),
    since: bounds.since.value,
    until: bounds.until.value,
  };
  const rows = usePagedRpc(AuditService.method.listAuditEvents, request, (r) => r.auditEvents);
  const isFiltered = FILTERS.some((key) => query.has(key));
  const clear = isFiltered && (
    <Button onClick={() => setQuery(Object.fromEntries(FILTERS.map((key) => [key, null])))}>
      Clear filters
    </Button>
  );
  const period = <Button>{request.since || request.until ? "In a period" : "At any time"}</Button>;
  return (
    <Section>
      <Toolbar end={clear}>
        <SearchInput label="Whole username" {...bind("actor")} />
        <SearchInput label="Action, such as TriggerRun" {...bind("action")} />
        <SearchInput label="Whole DAG id" {...bind("dag")} />
        <TeamFilter />
        <Popover label="Period" trigger={period}>
          {(["since", "until"] as const).map((key) => (
            <Field key={key} label={key === "since" ? "From" : "Until"} hint={zone}>
              <DateTimeInput {...bounds[key]} />
            </Field>
          ))}
        </Popover>
        <Checkbox
          label="Only denials"
          checked={request.onlyDenied}
          onChange={(denied) => setQuery({ denied })}
        />
        {request.address && <Badge tone="info">From {request.address}</Badge>}
      </Toolbar>
      <Table
        label="Audit events"
        columns={columns(open, isPhone)}
        rows={{ ...rows, isPending: rows.isPending || rows.hasMore }}
        rowKey={(event) => event.eventId}
        rowHeight={36}
        empty={
          <EmptyState icon={SearchX} title={isFiltered ? "No event matches" : "No events yet"}>
            {isFiltered && "A name, an action and a DAG id must be given whole."}
          </EmptyState>
        }
      />
      {opened && <EventDialog event={opened} onClose={() => open(undefined)} />}
    </Section>
  );
}
