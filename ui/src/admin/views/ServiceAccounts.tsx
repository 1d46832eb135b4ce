import { KeyRound } from "lucide-react";
import { address } from "@/data/addresses";
import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { navigate } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import {
  type ServiceAccount,
  ServiceAccountService,
} from "@/gen/tradewind/v1/service_account_service_pb";
import { IconButton } from "@/kit/Button";
import { Missing } from "@/kit/Time";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { ChoiceField, DescriptionField, FlagField, Form, TextField } from "../parts/Form";
import {
  disabledBadge,
  HoldingFields,
  useManagedTeams,
  useManages,
  useNewHolding,
  useRolesColumn,
} from "../parts/grants";

const rpc = ServiceAccountService.method;

export const useServiceAccounts = () =>
  usePagedRpc(rpc.listServiceAccounts, { pageSize: 1000 }, (page) => page.serviceAccounts, {
    all: true,
  });

export function ServiceAccounts() {
  const manages = useManages();
  const may = (account: ServiceAccount) => manages(account.team);
  return (
    <Collection<ServiceAccount>
      noun="service account"
      rows={useServiceAccounts()}
      idOf={(account) => account.name}
      badges={disabledBadge}
      wordsOf={({ name, team, description }) => [name, team, description]}
      columns={[
        useRolesColumn((account: ServiceAccount) => [`service-account:${account.name}`]),
        { header: "Managed by", hideOnPhone: true, cell: ({ team }) => team || <Missing /> },
        { header: "Description", hideOnPhone: true, cell: (each) => each.description },
      ]}
      whenEmpty="Add one for each program that calls the API, then make it a token."
      mayCreate={useCan()("access.edit")}
      form={(editing) => <AccountForm {...editing} readOnly={editing.item && !may(editing.item)} />}
      opening={{
        may,
        read: async (name) => (await call(rpc.getServiceAccount, { name })).serviceAccount,
      }}
      rowAction={(account) =>
        may(account) && (
          <IconButton
            size="small"
            icon={KeyRound}
            label={`New token for ${account.name}`}
            onClick={() => navigate(address(["admin", "tokens"], { new: 1, for: account.name }))}
          />
        )
      }
      removal={{
        may,
        run: ({ name }) => call(rpc.deleteServiceAccount, { name }),
        consequence: "Its grants and tokens end with it.",
      }}
    />
  );
}

function AccountForm(props: Editing<ServiceAccount> & { readOnly?: boolean }) {
  const { item } = props;
  const first = useNewHolding();
  const teams = useManagedTeams("Only those who manage every team");
  const { name = "", team = first.team, description = "", disabled = false } = item ?? {};
  const draft = useDraft({ name, team, description, disabled, holding: first });
  const { holding, ...serviceAccount } = draft.values;
  const grants = holding.role ? [holding] : [];
  return (
    <Form
      {...props}
      draft={draft}
      noun="service account"
      name={serviceAccount.name}
      create={() => call(rpc.createServiceAccount, { serviceAccount, grants })}
      update={() =>
        call(rpc.updateServiceAccount, { serviceAccount, updateMask: draft.updateMask })
      }
    >
      {!item && <TextField half label="Name" required {...draft.bind("name")} />}
      {!item && <ChoiceField half label="Managed by" options={teams} {...draft.bind("team")} />}
      <DescriptionField {...draft.bind("description")} />
      {item ? (
        <FlagField label="Disabled" hint="Its tokens are refused." {...draft.bind("disabled")} />
      ) : (
        <HoldingFields optional {...draft.bind("holding")} />
      )}
    </Form>
  );
}
