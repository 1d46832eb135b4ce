import type { ComponentProps, CSSProperties } from "react";
import styles from "./State.module.css";
import { STATES, type StateName, stateColor } from "./states";

interface IconProps extends ComponentProps<"svg"> {
  state: StateName;
  size?: number;
  /** Words beside it already name the state. */
  decorative?: boolean;
}

export function StateIcon({ state, size = 16, decorative, ...rest }: IconProps) {
  const { label, glyph, filled } = STATES[state];
  const color = stateColor(state);
  return (
    <svg
      viewBox="0 0 16 16"
      width={size}
      height={size}
      role="img"
      aria-label={label}
      aria-hidden={decorative}
      data-state={state}
      className={styles.icon}
      {...rest}
    >
      <circle
        cx="8"
        cy="8"
        r="6.75"
        stroke={color}
        fill={filled ? color : "none"}
        strokeDasharray={state === "none" ? "1.6 2.64" : undefined}
      />
      <path
        d={glyph}
        stroke={filled ? "var(--on-state)" : color}
        fill={state === "running" ? color : "none"}
      />
    </svg>
  );
}

/** `<StateBadge state={runStateName(run.state)} />`. With `plain`, it has no tint. */
export function StateBadge({ state, plain }: { state: StateName; plain?: boolean }) {
  return (
    <span
      className={plain ? styles.plain : styles.badge}
      style={{ "--state": stateColor(state) } as CSSProperties}
    >
      <StateIcon state={state} size={14} decorative />
      {STATES[state].label}
    </span>
  );
}
