import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { usePagedRpc } from "@/data/rpc";
import { type Team, TeamService } from "@/gen/tradewind/v1/team_service_pb";
import { Time } from "@/kit/Time";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { DescriptionField, FlagField, Form, TextField } from "../parts/Form";

const rpc = TeamService.method;

export function Teams() {
  const can = useCan();
  const may = (team: Team) => can("access.edit", team.name);
  return (
    <Collection
      noun="team"
      rows={usePagedRpc(rpc.listTeams, { pageSize: 1000 }, (page) => page.teams, { all: true })}
      idOf={(team) => team.name}
      wordsOf={(team) => [team.name, team.description]}
      columns={[
        { header: "Description", width: "minmax(6rem, 2fr)", cell: (team) => team.description },
        {
          header: "Created",
          width: "6rem",
          hideOnPhone: true,
          cell: (team) => <Time precision="date" value={team.createdAt} />,
        },
      ]}
      whenEmpty="You hold no permission in any team."
      mayCreate={can("teams.edit")}
      form={(editing) => <TeamForm {...editing} readOnly={editing.item && !may(editing.item)} />}
      opening={{ may, read: async (name) => (await call(rpc.getTeam, { name })).team }}
      removal={{
        may: (team) => can("teams.edit") && team.name !== "default",
        run: ({ name }) => call(rpc.deleteTeam, { name }),
        consequence: "Its grants, credentials and assets go with it. It must own nothing else.",
      }}
    />
  );
}

function TeamForm(props: Editing<Team> & { readOnly?: boolean }) {
  const { name = "", description = "" } = props.item ?? {};
  const draft = useDraft({ name, description, issueCredentials: useCan()("access.edit") });
  const { issueCredentials, ...team } = draft.values;
  return (
    <Form
      {...props}
      draft={draft}
      noun="team"
      name={team.name}
      create={async () => (await call(rpc.createTeam, { team, issueCredentials })).credentials}
      update={() => call(rpc.updateTeam, { team, updateMask: draft.updateMask })}
    >
      {!props.item && <TextField label="Name" required {...draft.bind("name")} />}
      <DescriptionField {...draft.bind("description")} />
      {!props.item && (
        <FlagField
          label="Make tokens for its parser and its executors"
          hint="Standalone needs none: it serves every team."
          {...draft.bind("issueCredentials")}
        />
      )}
    </Form>
  );
}
