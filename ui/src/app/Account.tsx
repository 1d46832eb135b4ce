import { CircleUser, Globe, KeyRound, LogIn, LogOut, Monitor, Moon, Sun } from "lucide-react";
import { useRef, useState } from "react";
import { signInAddress } from "@/data/addresses";
import { useCaller } from "@/data/caller";
import { themeChoice, useZone } from "@/data/preferences";
import { formatTime } from "@/data/time";
import { CallerKind } from "@/gen/tradewind/v1/user_service_pb";
import { lazy } from "@/kit/lazy";
import { Menu, MenuChoices, MenuItem, MenuSeparator } from "@/kit/Menu";
import { useNow } from "@/kit/Time";
import { useIsPhone } from "@/kit/useIsPhone";
import styles from "./Frame.module.css";
import { PasswordDialog } from "./PasswordDialog";

const ZoneDialog = lazy(() => import("./ZoneDialog"), null);

const THEMES = [
  { value: "light", label: "Light", icon: Sun },
  { value: "dark", label: "Dark", icon: Moon },
  { value: "system", label: "As the system", icon: Monitor },
] as const;

/** The clock, and the menu of what is a person's own. */
export function Account() {
  const { kind, name, user } = useCaller();
  const isAnonymous = kind === CallerKind.ANONYMOUS;
  const shownName = isAnonymous ? "Guest" : user?.displayName || name;
  const isPhone = useIsPhone();
  const [dialog, setDialog] = useState<"zone" | "password">();
  const close = () => setDialog(undefined);
  const signOut = useRef<HTMLFormElement>(null);
  const trigger = (
    <button type="button" aria-label={`Account: ${shownName}`} className={styles.item}>
      <CircleUser size={16} />
      {!isPhone && <span className="truncate">{shownName}</span>}
    </button>
  );
  return (
    <>
      {!isPhone && <Clock onClick={() => setDialog("zone")} />}
      <Menu trigger={trigger} align={isPhone ? "end" : "start"}>
        <MenuChoices
          label="Theme"
          value={themeChoice.use()}
          onChange={themeChoice.set}
          options={THEMES}
        />
        <MenuSeparator />
        <MenuItem icon={Globe} onSelect={() => setDialog("zone")}>
          Time zone <span className="muted">{useZone()}</span>
        </MenuItem>
        {user?.hasPassword && (
          <MenuItem icon={KeyRound} onSelect={() => setDialog("password")}>
            Change password
          </MenuItem>
        )}
        <MenuSeparator />
        {isAnonymous ? (
          <MenuItem icon={LogIn} onSelect={() => location.assign(signInAddress())}>
            Sign in
          </MenuItem>
        ) : (
          <MenuItem icon={LogOut} onSelect={() => signOut.current?.submit()}>
            Sign out
          </MenuItem>
        )}
      </Menu>
      <form ref={signOut} method="post" action="/logout" hidden />
      {dialog === "zone" && <ZoneDialog onClose={close} />}
      {dialog === "password" && <PasswordDialog onClose={close} />}
    </>
  );
}

function Clock({ onClick }: { onClick(): void }) {
  const zone = useZone();
  const time = formatTime(useNow(), zone, "minute").slice(-5);
  return (
    <button
      type="button"
      title={`Times are shown in ${zone}`}
      className={styles.item}
      onClick={onClick}
    >
      <Globe size={16} />
      <span className="truncate numeric">
        {time} {zone.split("/").at(-1)?.replaceAll("_", " ")}
      </span>
    </button>
  );
}
