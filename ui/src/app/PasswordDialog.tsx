import { useState } from "react";
import { signInAddress } from "@/data/addresses";
import { useAction } from "@/data/rpc";
import { UserService } from "@/gen/tradewind/v1/user_service_pb";
import { ConfirmDialog } from "@/kit/Dialog";
import { Field, Input } from "@/kit/fields";

export function PasswordDialog({ onClose }: { onClose(): void }) {
  const [currentPassword, setCurrent] = useState("");
  const [password, setPassword] = useState("");
  const [repeated, setRepeated] = useState("");
  const change = useAction(UserService.method.changePassword, {
    inlineError: true,
    invalidates: [],
    onSuccess: () => location.assign(signInAddress()),
  });
  return (
    <ConfirmDialog
      title="Change password"
      description="This signs you out everywhere."
      confirm="Change password"
      action={change}
      disabled={password !== repeated}
      onConfirm={() => change.mutate({ currentPassword, password })}
      onClose={onClose}
    >
      <Field label="Current password">
        <Input
          type="password"
          autoComplete="current-password"
          required
          value={currentPassword}
          onChange={(event) => setCurrent(event.target.value)}
        />
      </Field>
      <Field label="New password" hint="At least 12 characters.">
        <Input
          type="password"
          autoComplete="new-password"
          required
          minLength={12}
          value={password}
          onChange={(event) => setPassword(event.target.value)}
        />
      </Field>
      <Field label="New password again" error={!password.startsWith(repeated) && "The two differ."}>
        <Input
          type="password"
          autoComplete="new-password"
          required
          value={repeated}
          onChange={(event) => setRepeated(event.target.value)}
        />
      </Field>
    </ConfirmDialog>
  );
}
