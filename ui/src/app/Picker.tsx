import { Autocomplete } from "@base-ui/react/autocomplete";
import { Dialog } from "@base-ui/react/dialog";
import clsx from "clsx";
import { type LucideIcon, Search, X } from "lucide-react";
import { Button } from "@/kit/Button";
import overlays from "@/kit/overlays.module.css";
import styles from "./Picker.module.css";

export interface Choice {
  value: string;
  label: string;
  detail?: string;
  icon?: LucideIcon;
}

interface Props {
  label: string;
  text: string;
  onType(text: string): void;
  choices: Choice[];
  onPick(value: string): void;
  onClose(): void;
}

/** A dialog in which one types, and picks from what matches. */
export function Picker({ label, text, onType, choices, onPick, onClose }: Props) {
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Backdrop className={overlays.backdrop} />
        <Dialog.Popup
          aria-label={label}
          className={clsx(overlays.dialog, overlays.medium, styles.picker)}
        >
          <Autocomplete.Root
            open
            inline
            mode="none"
            autoHighlight="always"
            keepHighlight
            items={choices}
            value={text}
            onValueChange={(text, { reason }) => reason === "input-change" && onType(text)}
          >
            <div className={styles.field}>
              <Search size={17} />
              <Autocomplete.Input aria-label={label} placeholder={label} maxLength={250} />
              <Dialog.Close
                render={<Button variant="ghost" size="small" icon={X} aria-label="Close" />}
              />
            </div>
            <Autocomplete.List aria-label="Matches" className={styles.list}>
              {(choice: Choice) => (
                <Autocomplete.Item
                  key={choice.value}
                  value={choice}
                  className={overlays.item}
                  onClick={() => {
                    onPick(choice.value);
                    onClose();
                  }}
                >
                  {choice.icon && <choice.icon size={15} className="muted" />}
                  <span className="truncate">{choice.label}</span>
                  <span className={clsx("truncate", styles.detail)}>{choice.detail}</span>
                </Autocomplete.Item>
              )}
            </Autocomplete.List>
            {choices.length === 0 && (
              <p className={styles.none}>Nothing matches. Try fewer words.</p>
            )}
          </Autocomplete.Root>
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
