import { Toast } from "@base-ui/react/toast";
import { CircleAlert, CircleCheck, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./Button";
import styles from "./overlays.module.css";

const manager = Toast.createToastManager();

export const toast = {
  success: (title: ReactNode) => void manager.add({ title, type: "success" }),
  error: (title: ReactNode) => void manager.add({ title, type: "error", timeout: 12_000 }),
};

export function Toaster() {
  return (
    <Toast.Provider toastManager={manager}>
      <Toast.Portal>
        <Toast.Viewport className={styles.toasts}>
          <Toasts />
        </Toast.Viewport>
      </Toast.Portal>
    </Toast.Provider>
  );
}

function Toasts() {
  return Toast.useToastManager().toasts.map((each) => (
    <Toast.Root key={each.id} toast={each} className={styles.toast}>
      {each.type === "error" ? (
        <CircleAlert size={17} color="var(--danger)" />
      ) : (
        <CircleCheck size={17} color="var(--success)" />
      )}
      <Toast.Title render={<p className="grow" />} />
      <Button
        variant="ghost"
        size="small"
        icon={X}
        aria-label="Dismiss"
        onClick={() => manager.close(each.id)}
      />
    </Toast.Root>
  ));
}
