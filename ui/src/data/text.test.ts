import { expect, test } from "vitest";
import { dedent } from "./text";

test("a docstring loses its common indentation, whichever line ends it has", () => {
  expect(dedent("Title\r\n\r\n    - one\r\n      - two\r\n    ")).toBe("Title\n\n- one\n  - two\n");
  expect(dedent("\n    # Title\n    Text")).toBe("\n# Title\nText");
});
