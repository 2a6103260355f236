// From one cut of a map to another.

/** The cut before or after, in this strip or the next. At either end of the map it is the same. */
function nextCut(cut, step) {
  const { strip, index } = cut;
  const beyond = strip.map.strips[strip.index + step];
  return strip.cuts[index + step] ?? beyond?.cuts.at(step > 0 ? 0 : -1) ?? cut;
}

/** The next cut with another outcome, in whichever strip, or else the last. */
function nextChange(cut, step) {
  const look = lookOf(cut);
  while (lookOf(cut) === look && nextCut(cut, step) !== cut) cut = nextCut(cut, step);
  return cut;
}

/** How far into its stream a cut lies, from 0 to 1. */
const depthOf = (cut) => cut.k / (cut.strip.of || 1);

function nearest(strip, depth) {
  const distance = (cut) => Math.abs(depthOf(cut) - depth);
  return strip.cuts.reduce((found, cut) => (distance(cut) < distance(found) ? cut : found));
}
