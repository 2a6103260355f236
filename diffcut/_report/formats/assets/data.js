// Reads the data that cutmap.py writes. All of it is untrusted, so it becomes only text nodes.

const data = JSON.parse(document.getElementById("cuts").textContent);

function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...children.filter(Boolean));
  return node;
}

const linkTo = (href, ...children) => Object.assign(element("a", "", ...children), { href });
const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const listed = (names) => new Intl.ListFormat("en-GB").format(names);

function button(text, action, label = null) {
  const node = Object.assign(element("button", "", text), { ariaLabel: label });
  node.addEventListener("click", action);
  return node;
}

/** A text is the start of an earlier text, followed by a rest of its own. */
function textAt(index) {
  const pieces = [];
  for (let wanted = Infinity; wanted > 0; ) {
    const [earlier, shared, rest] = data.texts[index];
    if (shared < wanted) pieces.push(rest.slice(0, wanted - shared));
    [index, wanted] = [earlier, Math.min(shared, wanted)];
  }
  return pieces.reverse().join("");
}

const isClipped = (index) => data.texts[index][3];

const outcomes = data.outcomes.map(([verdicts, isWeak, told, ...texts]) => {
  const fields = Object.fromEntries(Object.keys(data.fields).map((name, at) => [name, texts[at]]));
  return {
    verdicts,
    isWeak,
    told: data.told[told],
    fields,
    name: verdicts.join(" or ") + (isWeak ? " (weak point)" : ""),
    hasDefect: verdicts.some((verdict) => data.defects.includes(verdict)),
    isUnsteady: verdicts.length > 1 || fields.flaky > 0,
  };
});

function readCut([k, status, place, ...sides], index, strip) {
  return {
    strip,
    index,
    k,
    place,
    status: data.statuses[status],
    outcomes: sides.filter((_, at) => at % 2 === 0).map((each) => outcomes[each]),
    times: sides.filter((_, at) => at % 2 === 1),
    /** Whether all of the stream arrives and ends properly, so that the call has to succeed. */
    isComplete: strip.completes && (k === strip.of || strip.kind === "splits"),
    findings: [],
    repeatsWhole: strip.repeatsWhole.has(k),
  };
}

const cutIn = (map, [strip, at]) => map.strips[strip].cuts[at];
const hasDefect = (cut) => cut.outcomes.some((outcome) => outcome?.hasDefect);
const hasWeakPoint = (cut) => cut.outcomes.some((outcome) => outcome?.isWeak);
const isUncounted = (cut) => ["changed", "unchanged"].includes(cut.status);

for (const map of data.maps) {
  map.strips.forEach((strip, index) => {
    Object.assign(strip, { map, index, controls: strip.controls.map((each) => outcomes[each]) });
    strip.repeatsWhole = new Set(strip.repeatsWhole);
    strip.cuts = strip.cuts.map((cut, at) => readCut(cut, at, strip));
  });
  for (const strip of map.strips) strip.failedWhole &&= cutIn(map, strip.failedWhole);
}

const findings = data.findings.map((parts, index) => {
  const finding = { title: document.getElementById(`finding-${index + 1}`), examples: [] };
  for (const { map, example, rows, consequences } of parts) {
    const cutAt = (place) => cutIn(data.maps[map], place);
    finding.examples.push(cutAt(example));
    for (const cut of new Set([example, ...rows, ...consequences].map(cutAt)))
      cut.findings.push(finding);
    for (const place of consequences) cutAt(place).repeatsWhole = true;
  }
  return finding;
});

const fragmentOf = (cut) => cut.strip.link + cut.k;
const verdictsAt = (cut) => cut.outcomes.map((outcome) => outcome?.name ?? "not run");

/** Equal for cuts whose boxes look the same. */
const lookOf = (cut) =>
  String([cut.status, cut.repeatsWhole, verdictsAt(cut), cut.outcomes.map((o) => o?.isUnsteady)]);
