import type { Dag } from "@/gen/tradewind/v1/resources_pb";

export function scheduleInWords({ scheduleDescription, schedule }: Dag): string {
  const words = scheduleDescription || schedule || "Only when triggered";
  return words.replace(/^At (?=\d\d:\d\d$)/, "Daily at ");
}
