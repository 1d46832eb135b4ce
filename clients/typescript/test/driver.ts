// Obeys commands on its input. `loadtests/rig/client_drivers.py` describes them.
import { createInterface } from "node:readline";
import { Client, pages, type Run, TradewindError } from "tradewind-client";

let client: Client | undefined;

const summary = (run: Run) => [run.runId, run.state, run.confJson];

async function obey([command, a, b, c, d]: string[]): Promise<unknown[]> {
  if (command === "connect") {
    client?.close();
    client = new Client(a, { token: b, caFile: c, retryForMs: Number(d) });
    return [];
  }
  const api = client!;
  const found: unknown[] = [];
  switch (command) {
    case "trigger":
      return summary((await api.runs.triggerRun({ dagId: a, confJson: b, requestId: c })).run!);
    case "run":
      return summary(await api.triggerAndWait({ dagId: a, confJson: b, runId: c }));
    case "list":
      for await (const page of pages(api.runs.listRuns, { dagId: a, pageSize: +b, skip: +c })) {
        found.push(page.runs.map((run) => run.runId).join(" "));
      }
      return found;
    case "log":
      for await (const piece of api.readLog({ dagId: a, runId: b, taskId: c, follow: true })) {
        found.push(Buffer.from(piece).toString("hex"));
      }
      return found;
    case "time":
      while (found.length < Number(c)) {
        const began = process.hrtime.bigint();
        if (a === "trigger") await api.runs.triggerRun({ dagId: b, confJson: '{"n": 1}' });
        else if ((await api.runs.listRuns({ dagId: b })).runs.length !== 100) throw Error("Short.");
        found.push(process.hrtime.bigint() - began);
      }
      return found;
  }
  throw new Error(`There is no command ${command}.`);
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(["ok", ...(await obey(line.split("\t")))].join("\t"));
  } catch (error) {
    if (!(error instanceof TradewindError)) throw error;
    console.log(["error", error.code, error.reason, error.field, error.message].join("\t"));
  }
}
client?.close();
