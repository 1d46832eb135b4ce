import { useState } from "react";
import { browserZone, zoneChoice } from "@/data/preferences";
import { formatTime, isZone } from "@/data/time";
import { bestMatches } from "./matching";
import { Picker } from "./Picker";

const MOST_SHOWN = 12;

export default function ZoneDialog({ onClose }: { onClose(): void }) {
  const [text, setText] = useState("");
  const zones = new Set([
    zoneChoice.get(),
    browserZone,
    "UTC",
    ...Intl.supportedValuesOf("timeZone"),
  ]);
  const matches = bestMatches([...zones], text, (zone) => [zone]);
  // Browsers know more names than they list, such as Asia/Kolkata.
  if (matches.length === 0 && isZone(text.trim())) matches.push(text.trim());
  const choices = matches.slice(0, MOST_SHOWN).map((zone) => ({
    value: zone,
    label: zone.replaceAll("_", " "),
    detail: `${zone === browserZone ? "This browser's · " : ""}${formatTime(Date.now(), zone, "minute")}`,
  }));
  return (
    <Picker
      label="Time zone"
      text={text}
      onType={setText}
      choices={choices}
      onPick={zoneChoice.set}
      onClose={onClose}
    />
  );
}
