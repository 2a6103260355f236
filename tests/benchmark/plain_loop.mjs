// What people write today: PROBE CUTS. Runs a JavaScript probe on each URL in turn, in one process.
import { readFileSync } from "node:fs";

const { replay } = await import(process.argv[2]);
for (const url of JSON.parse(readFileSync(process.argv[3], "utf8"))) {
  const seen = { delivered: [] };
  const cut = {
    url,
    timeout: 2,
    aborted: false,
    signal: new AbortController().signal,
    deliver: (item) => seen.delivered.push(item),
    content: (value) => (seen.content = structuredClone(value)),
    result: (value) => (seen.result = value),
    note() {},
  };
  try {
    seen.settled = await replay(cut);
  } catch (error) {
    seen.error = error.name;
  }
  console.log(JSON.stringify(seen));
}
