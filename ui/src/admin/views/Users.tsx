import { useCan } from "@/data/caller";
import { call } from "@/data/client";
import { usePagedRpc } from "@/data/rpc";
import { type User, UserService } from "@/gen/tradewind/v1/user_service_pb";
import { Time } from "@/kit/Time";
import { Collection, type Editing } from "../parts/Collection";
import { useDraft } from "../parts/draft";
import { FlagField, Form, TextField } from "../parts/Form";
import { disabledBadge, HoldingFields, useNewHolding, useRolesColumn } from "../parts/grants";

const rpc = UserService.method;
const LOCAL = "password";

function subjectsOf({ username, provider, groups }: User): string[] {
  const inGroups = groups.map((group) => `group:${provider}/${group}`);
  return [`user:${username}`, ...inGroups, `provider:${provider}`];
}

export function Users() {
  const mayEdit = useCan()("users.edit");
  return (
    <Collection<User>
      noun="user"
      rows={usePagedRpc(rpc.listUsers, { pageSize: 1000 }, (page) => page.users, { all: true })}
      idHeader="Username"
      idOf={(user) => user.username}
      badges={disabledBadge}
      wordsOf={(user) => [user.username, user.displayName, user.email, ...user.groups]}
      columns={[
        { header: "Name", hideOnPhone: true, cell: (user) => user.displayName },
        { header: "Email", hideOnPhone: true, cell: (user) => user.email },
        useRolesColumn(subjectsOf),
        { header: "Signs in with", width: "7rem", hideOnPhone: true, cell: (u) => u.provider },
        {
          header: "Last seen",
          width: "6rem",
          hideOnPhone: true,
          cell: (user) => <Time relative value={user.signedInAt} />,
        },
      ]}
      whenEmpty="Add one, or let a provider's group sign in with a grant."
      mayCreate={mayEdit}
      form={(editing) => <UserForm readOnly={!mayEdit} {...editing} />}
      opening={{
        may: () => mayEdit,
        read: async (username) => (await call(rpc.getUser, { username })).user,
      }}
      removal={{
        may: () => mayEdit,
        run: ({ username }) => call(rpc.deleteUser, { username }),
        consequence:
          "Their grants and sessions end. One whose group holds a role comes back at their next " +
          "sign-in: disable them instead.",
      }}
    />
  );
}

function UserForm(props: Editing<User> & { readOnly: boolean }) {
  const { item } = props;
  const mayGrant = useCan()("access.edit");
  const { username = "", displayName = "", email = "", disabled = false } = item ?? {};
  const first = useNewHolding();
  const draft = useDraft({ username, displayName, email, disabled, password: "", holding: first });
  const { password, holding, ...user } = draft.values;
  const isLocal = !item || item.provider === LOCAL;
  async function update() {
    const paths = draft.changed.filter((path) => path !== "password");
    if (paths.length > 0) await call(rpc.updateUser, { user, updateMask: { paths } });
    if (password) await call(rpc.resetPassword, { username, password });
  }
  const grants = holding.role ? [holding] : [];
  const overwritten = isLocal ? undefined : `${item.provider} sets it at each sign-in.`;
  return (
    <Form
      {...props}
      draft={draft}
      noun="user"
      name={user.username}
      create={() => call(rpc.createUser, { user, password, grants })}
      update={update}
    >
      {!item && <TextField label="Username" required {...draft.bind("username")} />}
      <TextField half label="Name" hint={overwritten} {...draft.bind("displayName")} />
      <TextField half label="Email" hint={overwritten} {...draft.bind("email")} />
      {isLocal && (
        <TextField
          label={item ? "New password" : "Password"}
          type="password"
          autoComplete="new-password"
          minLength={12}
          hint={`At least 12 characters. ${item ? "Setting one signs them out." : "Without one, they cannot sign in yet."}`}
          {...draft.bind("password")}
        />
      )}
      {item && item.groups.length > 0 && <p className="muted">Groups: {item.groups.join(", ")}</p>}
      {item ? (
        <FlagField
          label="Disabled"
          hint="They are signed out, and cannot sign in."
          {...draft.bind("disabled")}
        />
      ) : (
        mayGrant && <HoldingFields optional {...draft.bind("holding")} />
      )}
    </Form>
  );
}
