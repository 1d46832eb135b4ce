import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { counted } from "@/data/text";
import { type Role, RoleService } from "@/gen/tradewind/v1/role_service_pb";
import { Badge } from "@/kit/feedback";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { DescriptionField, Form, TextField } from "../parts/Form";
import { useRoles } from "../parts/grants";
import { Permissions } from "../parts/Permissions";

const rpc = RoleService.method;

export function Roles() {
  const mayEdit = useCan()("roles.edit");
  const may = (role: Role) => mayEdit && !role.builtIn;
  return (
    <Collection
      noun="role"
      rows={useRoles()}
      idOf={(role) => role.name}
      badges={(role) => role.builtIn && <Badge>Built in</Badge>}
      wordsOf={(role) => [role.name, role.description, ...role.permissions]}
      columns={[
        { header: "Allows", cell: (role) => counted(role.permissions.length, "permission") },
        {
          header: "Description",
          width: "minmax(8rem, 2fr)",
          hideOnPhone: true,
          cell: (role) => role.description,
        },
      ]}
      whenEmpty="Add one to give a set of permissions a name."
      mayCreate={mayEdit}
      form={(editing) => <RoleForm {...editing} readOnly={editing.item && !may(editing.item)} />}
      opening={{ may: () => true, read: async (name) => (await call(rpc.getRole, { name })).role }}
      removal={{
        may,
        run: ({ name }) => call(rpc.deleteRole, { name }),
        consequence: "It must not be granted to anyone.",
      }}
    />
  );
}

function RoleForm(props: Editing<Role> & { readOnly?: boolean }) {
  const { name = "", description = "", permissions = [] } = props.item ?? {};
  const draft = useDraft({ name, description, permissions });
  const role = draft.values;
  return (
    <Form
      {...props}
      draft={draft}
      noun="role"
      name={role.name}
      create={() => call(rpc.createRole, { role })}
      update={() => call(rpc.updateRole, { role, updateMask: draft.updateMask })}
    >
      {!props.item && <TextField label="Name" required {...draft.bind("name")} />}
      {props.readOnly ? <p>{description}</p> : <DescriptionField {...draft.bind("description")} />}
      <Permissions readOnly={props.readOnly} {...draft.bind("permissions")} />
    </Form>
  );
}
