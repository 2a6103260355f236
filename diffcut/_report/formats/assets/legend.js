// How to read a map. It explains only the signs that this map uses.

function legendEntry(sign, name, meaning) {
  return element("li", "", sign, element("span", "", element("b", "", `${name}. `), meaning));
}

const repeatsEntry = () => legendEntry(repeatsBox(), "not counted", data.repeats.meaning);

function verdictEntries(cuts) {
  const all = cuts.flatMap((cut) => cut.outcomes);
  const used = [...new Set(all)].filter(Boolean);
  const verdicts = new Set(used.flatMap((outcome) => (outcome.isWeak ? [] : outcome.verdicts)));
  const unsteady = element("span", "box unsteady");
  return [
    ...Object.entries(data.verdicts)
      .filter(([name]) => verdicts.has(name))
      .map(([name, { meaning }]) => {
        const title = data.defects.includes(name) ? `${name}, a defect` : name;
        return legendEntry(verdictBox({ verdicts: [name] }), title, meaning);
      }),
    used.some((outcome) => outcome.isWeak) &&
      legendEntry(verdictBox({ verdicts: [], isWeak: true }), "weak point", data.weak.meaning),
    used.some((outcome) => outcome.isUnsteady) &&
      legendEntry(unsteady, "varies", "Repeats disagree, and the box shows the usual verdict."),
    all.includes(undefined) &&
      legendEntry(verdictBox(), "not run", "The cut was not run on this build."),
  ];
}

function changeEntries(cuts) {
  const used = new Set(cuts.filter((cut) => !showsRepeats(cut)).map((cut) => cut.status));
  return [
    ...Object.entries(data.changes)
      .filter(([name]) => used.has(name))
      .map(([name, { sign, meaning }]) =>
        legendEntry(changeBox(name), inWords(name) + (sign ? "" : " (no sign)"), meaning),
      ),
    cuts.some(showsRepeats) && repeatsEntry(),
  ];
}

function legend(map) {
  const cuts = map.strips.flatMap((strip) => strip.cuts);
  const shared = "A box with unlike cuts shows the worst, and its bar says how many are like that.";
  let marked = "The cuts of the chosen finding.";
  if (cuts.some((cut) => cut.repeatsWhole)) marked += " Dotted ones only repeat its failure.";
  const entries = [
    ...verdictEntries(cuts),
    ...(map.compared ? changeEntries(cuts) : []),
    cuts.some((cut) => cut.findings.length) &&
      legendEntry(element("span", "box marked"), "underlined", marked),
    legendEntry(element("span", "box highlight", "ab"), "highlighted", "Where values differ."),
    cuts.some(followsGap) &&
      legendEntry(element("span", "box after-gap"), "gap", "The result has no cuts in between."),
    Object.assign(legendEntry(shareBar(0.4), "bar", shared), { className: "for-shared" }),
  ];
  return element(
    "details",
    "legend",
    element("summary", "", "How to read this map"),
    element(
      "p",
      "",
      "Each column of boxes is one cut, and each box says what one build of the SDK did there. ",
      element("span", "on-screen", "Choose a cut to see what happened. "),
      element("span", "for-keys", "The arrow keys work too, and Shift skips to another outcome."),
    ),
    element("ul", "", ...entries),
  );
}
