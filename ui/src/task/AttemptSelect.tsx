import { instanceName } from "@/data/instances";
import type { Attempt } from "@/gen/tradewind/v1/resources_pb";
import { Select } from "@/kit/fields";
import { attemptNames, outcomeOf, useChosenAttempt } from "./attempts";

/** `withTasks` is for the attempts of a whole run. */
export function AttemptSelect(props: { attempts: readonly Attempt[]; withTasks?: boolean }) {
  const { attempts, withTasks } = props;
  const [attempt, choose] = useChosenAttempt(attempts);
  const names = attemptNames(attempts);
  const options = attempts.toReversed().map((each) => ({
    value: each.attemptId,
    label: [
      withTasks && each.taskId && instanceName(each),
      names.get(each.attemptId),
      outcomeOf(each),
    ]
      .filter(Boolean)
      .join(" · "),
  }));
  return (
    <Select
      aria-label="Attempt"
      value={attempt?.attemptId ?? ""}
      options={options}
      onChange={choose}
    />
  );
}
