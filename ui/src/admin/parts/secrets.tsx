/** What the forms of variables and connections share. */

import { useMutation } from "@tanstack/react-query";
import { Eye, Pencil } from "lucide-react";
import { useState } from "react";
import { type Can, EVERYWHERE, type Permission, useCan } from "@/data/caller";
import { messageOf } from "@/data/client";
import { Button } from "@/kit/Button";
import { Badge } from "@/kit/feedback";
import { Field, Input, Textarea } from "@/kit/fields";
import { toast } from "@/kit/toast";
import type { Bound } from "./draft";
import { FlagField } from "./Form";

/** What the API shows for a secret, and takes to mean the stored one. */
export const MASK = "***";

export function mayChange(can: Can, edit: Permission, item: { team: string; shared: boolean }) {
  return can(edit, item.team) && (!item.shared || can("secrets.share", EVERYWHERE));
}

export function sharedBadge({ shared }: { shared: boolean }) {
  return shared && <Badge tone="info">Shared</Badge>;
}

export function SharedField(props: Bound<boolean>) {
  const hint = "Their tasks can read it, unless they have their own of this name.";
  return (
    useCan()("secrets.share", EVERYWHERE) && (
      <FlagField label="Share with every team" hint={hint} {...props} />
    )
  );
}

interface SecretProps extends Bound<string> {
  label: string;
  multiline?: boolean;
  /** Reads the stored value, for one who may. */
  reveal?(): Promise<string>;
}

/** A stored secret stays on the server until it is replaced or revealed. */
export function SecretField({ label, multiline, reveal, value, onChange }: SecretProps) {
  const [isStored] = useState(value === MASK);
  const [isOpen, setOpen] = useState(!isStored);
  function open(text: string) {
    onChange(text);
    setOpen(true);
  }
  function keep() {
    onChange(MASK);
    setOpen(false);
  }
  const revealing = useMutation({
    mutationFn: reveal,
    onSuccess: open,
    onError: (error) => toast.error(messageOf(error)),
    gcTime: 0,
  });
  if (!isOpen) {
    return (
      <Field label={label}>
        <div className="row">
          <Input disabled value="Stored and hidden" />
          {reveal && (
            <Button icon={Eye} busy={revealing.isPending} onClick={() => revealing.mutate()}>
              Reveal
            </Button>
          )}
          <Button icon={Pencil} onClick={() => open("")}>
            Replace
          </Button>
        </div>
      </Field>
    );
  }
  const control = {
    value,
    autoFocus: isStored,
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  return (
    <Field label={label}>
      {multiline ? (
        <Textarea rows={8} spellCheck={false} className="mono" {...control} />
      ) : (
        <Input type="password" autoComplete="new-password" {...control} />
      )}
      {isStored && (
        <div>
          <Button size="small" onClick={keep}>
            Keep the stored {label.toLowerCase()}
          </Button>
        </div>
      )}
    </Field>
  );
}
