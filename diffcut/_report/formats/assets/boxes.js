// The legend, and the boxes of which a strip is made.

const VERDICT_SIGNS = {
  intact: "✓",
  reported: "!",
  unjudged: "–",
  unmeasured: "?",
  silent: "S",
  swallowed: "W",
  leaked: "L",
  unsaved: "U",
  altered: "A",
  broken: "B",
  violated: "V",
  hung: "H",
  crashed: "C",
};
const CHANGE_SIGNS = {
  regressed: "▼",
  fixed: "▲",
  "still-broken": "✕",
  changed: "≠",
  flaky: "~",
  unmeasured: "?",
};

function verdictBox(verdicts) {
  if (!verdicts) return element("div", "box");
  const [verdict] = verdicts;
  const box = element("div", `box ${verdict}`, VERDICT_SIGNS[verdict]);
  box.classList.toggle("defect", data.defects.includes(verdict));
  box.classList.toggle("unsteady", verdicts.length > 1);
  return box;
}

function changeBox(finding) {
  const sign = CHANGE_SIGNS[finding];
  return sign ? element("div", `box ${finding}`, sign) : element("div", "box");
}

function legend(map) {
  const verdicts = new Set();
  const findings = new Set();
  for (const cut of map.strips.flatMap((strip) => strip.cuts)) {
    map.columns.forEach((_, column) => verdicts.add(outcomeOf(cut, column)?.[0][0]));
    if (map.compared) findings.add(findingOf(cut));
  }
  const keys = (signs, used, box) =>
    Object.keys(signs)
      .filter((name) => used.has(name))
      .map((name) => element("span", "", box(name), name));
  findings.delete("unmeasured"); // The verdict of that name has the same sign.
  return element(
    "div",
    "legend",
    ...keys(VERDICT_SIGNS, verdicts, (name) => verdictBox([name])),
    ...keys(CHANGE_SIGNS, findings, changeBox),
    element(
      "span",
      "hint",
      "Click a cut, or use the arrow keys. Shift jumps to where the outcome changes.",
    ),
  );
}

/** One stack of boxes for each [first, last] of the strip's cuts, showing the gravest of them. */
function lanes(map, strip, spans, chosen, choose) {
  const titles = element(
    "div",
    "stack titles",
    ...map.columns.map((title) => element("div", "", title)),
  );
  const roomForTicks = spans.length <= 21 && strip.of < 1000;
  const stacks = spans.map(([first, last], position) => {
    const index = gravest(map, strip, first, last);
    const cut = strip.cuts[index];
    const stack = element(
      "div",
      "stack",
      ...map.columns.map((_, column) => verdictBox(outcomeOf(cut, column)?.[0])),
    );
    if (map.compared) stack.append(changeBox(findingOf(cut)));
    if (spans[0][1] > spans[0][0])
      stack.append(shareBar(map, strip.cuts.slice(first, last + 1), cut));
    stack.append(
      element("div", "tick", roomForTicks || position % 4 === 0 ? strip.cuts[first][0] : ""),
    );
    stack.title = describe(map, cut);
    stack.classList.toggle("chosen", first <= chosen && chosen <= last);
    stack.addEventListener("click", () => choose(index));
    return stack;
  });
  return element("div", "lanes", titles, ...stacks);
}

/** How many of a box's cuts are like the one that it shows, lest one bad cut pass for thousands. */
function shareBar(map, cuts, shown) {
  const look = lookOf(map, shown);
  const alike = cuts.filter((cut) => lookOf(map, cut) === look).length;
  const bar = element("div", "share");
  bar.style.setProperty("--share", `${(100 * alike) / cuts.length}%`);
  bar.title = `${number(alike)} of these ${number(cuts.length)} cuts`;
  return bar;
}

function gravest(map, strip, first, last) {
  const isDefect = (cut, column) => data.defects.includes(outcomeOf(cut, column)?.[0][0]);
  const weight = (cut) => 2 * cut[1] - map.columns.some((_, column) => isDefect(cut, column));
  let best = first;
  for (let index = first + 1; index <= last; index++) {
    if (weight(strip.cuts[index]) < weight(strip.cuts[best])) best = index;
  }
  return best;
}

function spansOf(first, end, size) {
  const spans = [];
  for (let at = first; at < end; at += size) spans.push([at, Math.min(at + size, end) - 1]);
  return spans;
}
