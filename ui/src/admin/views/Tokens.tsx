import { EVERYWHERE, useCan } from "@/data/caller";
import { call } from "@/data/client";
import { useQueryString } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import { DAY, SECOND, toMs } from "@/data/time";
import { type Token, TokenKind, TokenService } from "@/gen/tradewind/v1/token_service_pb";
import { Badge } from "@/kit/feedback";
import type { Column } from "@/kit/Table";
import { Time } from "@/kit/Time";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { ChoiceField, DescriptionField, FlagField, Form, TextField } from "../parts/Form";
import { scopeOf, useManages } from "../parts/grants";
import { Permissions } from "../parts/Permissions";
import { useTeams } from "../parts/Section";
import { useServiceAccounts } from "./ServiceAccounts";

const rpc = TokenService.method;
const KINDS = [
  { value: "SERVICE_ACCOUNT", label: "A service account" },
  { value: "EXECUTOR", label: "A team's executors" },
  { value: "PARSER", label: "A team's parser" },
] as const;
const USUAL_DAYS = 90;
const MOST_DAYS = 3660;
// It runs on these, and the server refuses to end them.
const OF_STANDALONE = /^standalone-(admin|parser|executor)$/;

function holderOf(token: Token): string {
  if (token.kind === TokenKind.ADMIN) return "An administrator";
  if (token.kind === TokenKind.SERVICE_ACCOUNT) return token.serviceAccount;
  const teams = token.teams.map((team) => (team === "*" ? "every team" : team)).join(", ");
  return `${token.kind === TokenKind.PARSER ? "The parser" : "The executors"} of ${teams}`;
}

function limitsOf(token: Token): string {
  const limits = [token.permissions.join(", "), (token.team || token.dagId) && scopeOf(token)];
  return limits.some(Boolean) ? `Only ${limits.filter(Boolean).join(" ")}` : "";
}

function expiryOf({ expiresAt }: Token) {
  if (!expiresAt) return <span className="muted">Never</span>;
  if (toMs(expiresAt) < Date.now()) return <Badge tone="warning">Expired</Badge>;
  return <Time precision="date" value={expiresAt} />;
}

const COLUMNS: Column<Token>[] = [
  { header: "For", cell: holderOf },
  {
    header: "Description",
    width: "minmax(8rem, 1.3fr)",
    hideOnPhone: true,
    cell: (token) => [token.description, limitsOf(token)].filter(Boolean).join(" · "),
  },
  { header: "Made by", width: "7rem", hideOnPhone: true, cell: (token) => token.createdBy },
  {
    header: "Last used",
    width: "6rem",
    hideOnPhone: true,
    cell: (token) => <Time relative value={token.lastUsedAt} />,
  },
  { header: "Expires", width: "6rem", hideOnPhone: true, cell: expiryOf },
];

export function Tokens() {
  const manages = useManages();
  const accounts = useServiceAccounts().items.filter((account) => manages(account.team));
  const managed = new Set(accounts.map((account) => account.name));
  const may = ({ tokenId, serviceAccount, teams }: Token) =>
    !OF_STANDALONE.test(tokenId) &&
    (manages(EVERYWHERE) || managed.has(serviceAccount) || teams.some(manages));
  return (
    <Collection
      noun="token"
      rows={usePagedRpc(rpc.listTokens, { pageSize: 1000 }, (page) => page.tokens, { all: true })}
      idHeader="Id"
      idOf={(token) => token.tokenId}
      wordsOf={(token) => [token.tokenId, holderOf(token), token.description, token.createdBy]}
      columns={COLUMNS}
      whenEmpty="Make one for a service account, a parser or executors."
      mayCreate={useCan()("access.edit")}
      form={(editing) => <TokenForm accounts={[...managed]} {...editing} />}
      removal={{
        verb: "Revoke",
        may,
        run: ({ tokenId }) => call(rpc.revokeToken, { tokenId }),
        consequence: "Whatever uses it is refused within 5 seconds.",
      }}
    />
  );
}

function TokenForm({ accounts, ...editing }: Editing<Token> & { accounts: string[] }) {
  const teams = useTeams("access.edit");
  const draft = useDraft({
    kind: "SERVICE_ACCOUNT" as (typeof KINDS)[number]["value"],
    serviceAccount: useQueryString().get("for") ?? "",
    served: teams[0] ?? "",
    description: "",
    days: "",
    isNarrow: false,
    team: "",
    dagId: "",
    permissions: [] as string[],
  });
  const { bind } = draft;
  const { kind, serviceAccount, served, description, days, isNarrow, ...limits } = draft.values;
  const isOfAccount = kind === "SERVICE_ACCOUNT";
  const holder = isOfAccount ? { serviceAccount, ...(isNarrow && limits) } : { teams: [served] };
  async function create() {
    const { token } = await call(rpc.createToken, {
      token: { kind: TokenKind[kind], description, ...holder },
      lifetime: days ? { seconds: BigInt((Number(days) * DAY) / SECOND) } : undefined,
    });
    return token ? [token] : [];
  }
  const noAccount = { value: "", label: accounts.length ? "Choose one" : "There is none yet" };
  return (
    <Form {...editing} draft={draft} noun="token" name="" create={create}>
      <ChoiceField half label="For" options={KINDS} {...bind("kind")} />
      {isOfAccount ? (
        <ChoiceField
          half
          required
          label="Service account"
          options={[noAccount, ...accounts]}
          {...bind("serviceAccount")}
        />
      ) : (
        <ChoiceField half label="Team" options={teams} {...bind("served")} />
      )}
      <DescriptionField {...bind("description")} />
      <TextField
        label="Days until it expires"
        type="number"
        min={1}
        max={MOST_DAYS}
        placeholder={isOfAccount ? `${USUAL_DAYS}` : "Never"}
        {...bind("days")}
      />
      {isOfAccount && (
        <FlagField label="Allow less than the account may do" {...bind("isNarrow")} />
      )}
      {isOfAccount && isNarrow && (
        <>
          <ChoiceField
            half
            label="Only in the team"
            options={[{ value: "", label: "Any" }, ...teams]}
            {...bind("team")}
          />
          <TextField half label="Only on the DAG" placeholder="Any" {...bind("dagId")} />
          <p className="muted small">Only these permissions. With none ticked, all that it has.</p>
          <Permissions {...bind("permissions")} />
        </>
      )}
    </Form>
  );
}
