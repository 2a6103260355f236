// Strips and cuts, in sentences.

const unitOf = (strip) => (strip.countsItems ? "item" : strip.kind === "events" ? "event" : "byte");

const inWords = (status) => data.inWords[status] ?? status;

function stripTitle(strip) {
  if (strip.kind === "splits") return "The whole stream arrives in two reads";
  if (strip.answers) return capital(strip.answers);
  if (strip.cuts.every((cut) => cut.isComplete)) return "The whole stream arrives";
  return capital(strip.clause);
}

function stripDetail(strip, cutsInBox) {
  const what = strip.kind === "splits" ? "in the first read" : strip.countsItems ? "read" : "sent";
  return [
    "Stream ",
    element("code", "", strip.stream),
    strip.spelling && element("strong", "", ` with ${strip.spelling}`),
    `. Numbers count the ${unitOf(strip)}s ${what}, of ${number(strip.of)}.`,
    cutsInBox > 1 && ` A box holds up to ${number(cutsInBox)} cuts.`,
  ];
}

function cutTitle({ strip, k, isComplete }) {
  const all = count(strip.of, unitOf(strip));
  if (strip.kind === "splits")
    return `The whole stream arrives in two reads, split after ${number(k)} of ${all}`;
  if (strip.answers) return capital(strip.answers);
  if (isComplete) return `The whole stream of ${all} arrives and ends properly`;
  return `After ${number(k)} of ${all}, ${strip.clause}`;
}

/** For a tooltip or a screen reader. */
function describe(cut) {
  const { columns } = cut.strip.map;
  const verdicts = verdictsAt(cut).map((verdict, column) => `${columns[column]} ${verdict}`);
  return `${cutTitle(cut)}: ${[...verdicts, inWords(cut.status)].join(", ")}`;
}
