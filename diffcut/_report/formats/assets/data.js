// Reads the data that cutmap.py writes. All of it is untrusted, so it becomes only text nodes.

const data = JSON.parse(document.getElementById("cuts").textContent);

function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  node.className = classes;
  node.append(...children);
  return node;
}

// A cut is [k, finding, place, outcome, ms, outcome, ms, ...]. An outcome is [verdicts, ...texts].
const findingOf = (cut) => data.findings[cut[1]];
const outcomeOf = (cut, column) => data.outcomes[cut[3 + 2 * column]];
const elapsedOf = (cut, column) => cut[4 + 2 * column];
const number = (value) => value.toLocaleString("en");

function verdictsAt(map, cut) {
  return map.columns.map((_, column) => outcomeOf(cut, column)?.[0].join(" or ") ?? "not run");
}

function describe(map, cut) {
  const verdicts = verdictsAt(map, cut).map(
    (verdict, column) => `${map.columns[column]} ${verdict}`,
  );
  return `k=${cut[0]}: ${[...verdicts, findingOf(cut)].join(", ")}`;
}

const lookOf = (map, cut) => String([cut[1], verdictsAt(map, cut)]);
const nameOf = (strip) => [strip.stream, strip.spelling, strip.kind, strip.ending].join(" / ");
