// What each build did at the chosen cut, and what was expected of it.

/** The fields in which a run is held against the whole stream's. */
const CONTROL_FIELDS = ["content", "result", "delivered", "settled"];
/** Where a build has none of these, there is nothing to say. */
const REMARK_FIELDS = ["reason", "flaw", "flaky", "relayed", "unclosed"];
const SHORT_VALUE = 18;

/** The items with an equal key, in the order in which each key first comes. */
const gather = (items, key) => [...Map.groupBy(items, key).values()];

function sidesOf(cut) {
  const { columns } = cut.strip.map;
  return cut.outcomes.map((outcome, column) => ({ title: columns[column], outcome, column }));
}

function verdictList(cut) {
  const key = ({ outcome }) => outcome && `${outcome.name} ${outcome.told}`;
  const entries = gather(sidesOf(cut), key).map((sides) => {
    const [{ outcome }] = sides;
    const who = cut.outcomes.length > 1 ? `${listed(sides.map((side) => side.title))}: ` : "";
    if (!outcome) return legendEntry(verdictBox(), `${who}not run`, "");
    let { meaning } = outcome.isWeak ? data.weak : data.verdicts[outcome.verdicts[0]];
    if (outcome.told) meaning += ` ${outcome.told}`;
    if (outcome.verdicts.length > 1) meaning = "Repeats disagree. The values below are from one.";
    return legendEntry(verdictBox(outcome), who + outcome.name, meaning);
  });
  return element("ul", "verdicts", ...entries);
}

function expectation(cut) {
  const verdicts = new Set(cut.outcomes.flatMap((outcome) => outcome?.verdicts ?? []));
  const sentences = [...verdicts].map((verdict) => {
    const { expected } = data.verdicts[verdict];
    const isUsual = cut.outcomes.some((outcome) => outcome?.verdicts[0] === verdict);
    return expected && !isUsual ? `Some repeats were ${verdict}. ${expected}` : expected;
  });
  if (cut.strip.reportsNeedlessly && cut.k === cut.strip.of) sentences.push(data.afterTheAnswer);
  const text = sentences.filter(Boolean).join(" ");
  return text && element("p", "expected", element("b", "", "Expected: "), text);
}

/** For each build that fell short of its run on the whole stream, that run. */
function standardsOf(cut) {
  const fellShort = ({ verdicts, hasDefect, isWeak, fields }) =>
    (cut.isComplete && hasDefect) ||
    (isWeak && !fields.reason) ||
    verdicts.some((verdict) => data.verdicts[verdict].is_wrong_answer);
  return sidesOf(cut)
    .filter(({ outcome, column }) => outcome && fellShort(outcome) && cut.strip.controls[column])
    .map((side) => ({ of: side, outcome: cut.strip.controls[side.column] }));
}

/** One field's distinct values, each with who has it and the value against which it is marked. */
function valuesOf(cut, name) {
  const textOf = (holder) => holder.outcome.fields[name];
  // What a run that could not be measured lacks is no observation.
  const hasSay = (side) =>
    side.outcome.verdicts[0] === "unmeasured"
      ? textOf(side) && !CONTROL_FIELDS.includes(name)
      : textOf(side) || !REMARK_FIELDS.includes(name);
  const sides = sidesOf(cut).filter((side) => side.outcome && hasSay(side));
  const standards = CONTROL_FIELDS.includes(name) ? standardsOf(cut) : [];
  const title = cut.isComplete ? "expected" : "the whole stream";
  const isOne = new Set(standards.map(textOf)).size === 1;
  for (const each of standards) each.title = isOne ? title : `${title} (${each.of.title})`;
  return gather([...sides, ...standards], textOf).map((holders) => {
    const text = textOf(holders[0]);
    const nearest = holders[0].of ? holders.map((each) => each.of).reverse() : sides.slice(0, 2);
    const isUnlike = (each) => textOf(each) && textOf(each) !== text;
    const other = [...nearest, ...standards, ...sides].find(isUnlike);
    const titles = [...new Set(holders.map((each) => each.title))];
    return { text, titles, other: other && { title: other.title, text: textOf(other) } };
  });
}

function valueNode(label, pre) {
  const node = element("div", "value", label && element("span", "label", label), pre);
  node.classList.toggle("short", pre.textContent.length <= SHORT_VALUE);
  return node;
}

function fieldNode(title, values) {
  return element("div", "field", element("h4", "", title), element("div", "values", ...values));
}

/** The fields that tell the most, because they differ or say what went wrong, and the others. */
function observations(cut) {
  const [telling, others] = [[], []];
  // Many probes show just the items that they get.
  const isOneField = [...cut.outcomes, ...cut.strip.controls].every(
    (outcome) => outcome?.fields.content === outcome?.fields.delivered,
  );
  for (const [name, title] of Object.entries(data.fields)) {
    if (isOneField && name === "content") continue;
    const values = valuesOf(cut, name);
    const differs = values.length > 1;
    if (!differs && ["", "{}", "[]"].includes(textAt(values[0]?.text ?? 0))) continue;
    const nodes = values.map(({ text, titles, other }) => {
      const against = values.length > 2 && text && other ? `, against ${other.title}` : "";
      const label = (differs || cut.outcomes.length > 1) && listed(titles) + against;
      return valueNode(label, markedValue(text, other?.text));
    });
    const both = isOneField && name === "delivered" ? ", which are the content shown" : "";
    const node = fieldNode(title + both, nodes);
    node.classList.toggle("differs", differs);
    (differs || name === "error" || REMARK_FIELDS.includes(name) ? telling : others).push(node);
  }
  const times = sidesOf(cut)
    .filter(({ outcome }) => outcome)
    .map(({ title, column }) => {
      const time = element("pre", "", `${number(cut.times[column])} ms`);
      return valueNode(cut.outcomes.length > 1 && title, time);
    });
  if (times.length) {
    const isHung = cut.outcomes.some((outcome) => outcome?.verdicts.includes("hung"));
    (isHung ? telling : others).push(fieldNode("Time taken", times));
  }
  return { telling, others };
}
