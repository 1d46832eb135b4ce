import { Braces } from "lucide-react";
import type { Attempt, Task } from "@/gen/tradewind/v1/resources_pb";
import { Code } from "@/kit/Code";
import { EmptyState } from "@/kit/feedback";
import { Card } from "@/kit/Page";
import { AttemptSelect } from "./AttemptSelect";
import { useChosenAttempt } from "./attempts";
import { isBlank, renderedFields } from "./fields";
import styles from "./task.module.css";

export function RenderedFields({ attempts, task }: { attempts: readonly Attempt[]; task?: Task }) {
  const [attempt] = useChosenAttempt(attempts);
  const fields = renderedFields(attempt?.renderedFieldsJson ?? "", task?.fieldRenderers ?? {});
  const blank = fields.filter(isBlank);
  return (
    <Card
      title="Rendered fields"
      actions={attempts.length > 1 && <AttemptSelect attempts={attempts} />}
    >
      {fields
        .filter((field) => !isBlank(field))
        .map(({ name, code, language }) => (
          <div key={name} className={styles.named}>
            <h3 className="mono">{name}</h3>
            <Code code={code} language={language} />
          </div>
        ))}
      {blank.length > 0 && (
        <p className="muted small">Empty: {blank.map((field) => field.name).join(", ")}</p>
      )}
      {fields.length === 0 && (
        <EmptyState icon={Braces} title="No rendered fields">
          {attempt?.outcome
            ? "None of its fields is text or held a template, so they are as the DAG's source has them. Or the attempt ended before it could report them."
            : "They are stored when an attempt ends."}
        </EmptyState>
      )}
    </Card>
  );
}
