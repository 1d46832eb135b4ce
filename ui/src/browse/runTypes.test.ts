import { expect, test } from "vitest";
import { storedRunTypes } from "./runTypes";

test("runs that assets started are found under the rules of either Airflow", () => {
  expect(storedRunTypes(["asset", "nonsense"])).toEqual(["asset_triggered", "dataset_triggered"]);
});
