import { Dialog as Base } from "@base-ui/react/dialog";
import clsx from "clsx";
import { X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./Button";
import { ErrorNotice } from "./feedback";
import styles from "./overlays.module.css";

interface DialogProps {
  title: ReactNode;
  description?: ReactNode;
  onClose(): void;
  size?: "small" | "medium" | "large";
  footer?: ReactNode;
  /** Makes it a form, which Enter and a button of `type="submit"` send. */
  onSubmit?(): void;
  children?: ReactNode;
}

/** Open while it is rendered: `{isOpen && <Dialog … />}`. So its state starts afresh each time. */
export function Dialog({
  title,
  description,
  onClose,
  size = "medium",
  footer,
  onSubmit,
  children,
}: DialogProps) {
  const Frame = onSubmit ? "form" : "div";
  return (
    // A stray click must not throw away what was typed.
    <Base.Root open onOpenChange={onClose} disablePointerDismissal={Boolean(onSubmit)}>
      <Base.Portal>
        <Base.Backdrop className={styles.backdrop} />
        <Base.Popup className={clsx(styles.dialog, styles[size])}>
          <Frame
            className={styles.frame}
            onSubmit={(event) => {
              event.preventDefault();
              event.stopPropagation();
              onSubmit?.();
            }}
          >
            <div className={styles.heading}>
              <Base.Title>{title}</Base.Title>
              {description && <Base.Description className="muted">{description}</Base.Description>}
            </div>
            {children && <div className={styles.body}>{children}</div>}
            {footer && <div className={styles.footer}>{footer}</div>}
          </Frame>
          <Base.Close
            render={
              <Button
                variant="ghost"
                size="small"
                icon={X}
                aria-label="Close"
                className={styles.close}
              />
            }
          />
        </Base.Popup>
      </Base.Portal>
    </Base.Root>
  );
}

interface ConfirmProps extends Omit<DialogProps, "footer" | "onSubmit"> {
  /** The verb on its button, such as "Delete". */
  confirm: string;
  onConfirm(): void;
  danger?: boolean;
  disabled?: boolean;
  /** What `useAction` returned. Its progress and its error are shown. */
  action?: { isPending: boolean; error: unknown };
}

/** A question or a form, with Cancel and one other button. The caller closes it on success. */
export function ConfirmDialog({
  confirm,
  onConfirm,
  danger,
  disabled,
  action,
  children,
  ...rest
}: ConfirmProps) {
  const footer = (
    <>
      {Boolean(action?.error) && (
        <div className={styles.failure}>
          <ErrorNotice error={action?.error} />
        </div>
      )}
      <Button onClick={rest.onClose}>Cancel</Button>
      <Button
        type="submit"
        variant={danger ? "danger" : "primary"}
        disabled={disabled}
        busy={action?.isPending}
      >
        {confirm}
      </Button>
    </>
  );
  return (
    <Dialog size="small" {...rest} footer={footer} onSubmit={onConfirm}>
      {children}
    </Dialog>
  );
}
