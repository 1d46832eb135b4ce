import { expect, test } from "vitest";
import { bestMatches } from "./matching";

test("every word must occur, and the closest name comes first", () => {
  const items = [
    ["tagged", "daily", "sales"],
    ["old_daily_sales"],
    ["daily"],
    ["daily_sales_2"],
    ["daily_sales"],
  ];
  const names = bestMatches(items, " Daily  sales", (texts) => texts).map(([name]) => name);
  expect(names).toEqual(["daily_sales", "daily_sales_2", "old_daily_sales", "tagged"]);
});
