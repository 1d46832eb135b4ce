import { useMutation } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { useState } from "react";
import { Button } from "@/kit/Button";
import { ConfirmDialog } from "@/kit/Dialog";
import { Field, Textarea } from "@/kit/fields";
import { Markdown } from "@/kit/Markdown";
import { Card } from "@/kit/Page";

/** A run's or a task instance's note. Without `save`, it can only be read. */
export function Note({ note, save }: { note: string; save?(note: string): Promise<unknown> }) {
  const [draft, setDraft] = useState<string>();
  const close = () => setDraft(undefined);
  const action = useMutation({ mutationFn: save, onSuccess: close });
  if (!note && !save) return null;
  const edit = save && (
    <Button size="small" icon={Pencil} onClick={() => setDraft(note)}>
      {note ? "Edit note" : "Add a note"}
    </Button>
  );
  return (
    <Card title="Note" actions={edit}>
      {note ? (
        <Markdown>{note}</Markdown>
      ) : (
        <p className="muted">Tell the next person what happened here.</p>
      )}
      {draft !== undefined && (
        <ConfirmDialog
          title={note ? "Edit the note" : "Add a note"}
          size="medium"
          confirm="Save"
          action={action}
          onConfirm={() => action.mutate(draft)}
          onClose={close}
        >
          <Field label="Note" hint="Markdown. Leave it empty to remove the note.">
            <Textarea rows={8} value={draft} onChange={(event) => setDraft(event.target.value)} />
          </Field>
        </ConfirmDialog>
      )}
    </Card>
  );
}
