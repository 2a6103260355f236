// The boxes of which a strip is made.

const NARROWEST_BOX = 19;
const WIDEST_BOX = 34;
const STRIP_PADDING = 9;
/** Enough for a character of a lane's title or of a cut's number, in the widest usual font. */
const CHARACTER = 7.5;

/** A box that holds several cuts shows the first of these, so a fix never hides a problem. */
const WORST_FIRST = [
  "regressed",
  "with a defect",
  "still-broken",
  "flaky",
  "unmeasured",
  "not compared",
  "fixed",
  "changed",
  "differing",
  "unchanged",
  "with no defect",
];

function verdictBox(outcome) {
  if (!outcome) return element("span", "box absent");
  const [verdict] = outcome.verdicts;
  const { sign } = outcome.isWeak ? data.weak : data.verdicts[verdict];
  const box = element("span", `box ${outcome.isWeak ? "weak" : verdict}`, sign);
  box.classList.toggle("defect", data.defects.includes(verdict));
  box.classList.toggle("unsteady", Boolean(outcome.isUnsteady));
  return box;
}

const changeBox = (name) => element("span", `box change ${name}`, data.changes[name].sign);
const repeatsBox = () => element("span", "box change", data.repeats.sign);
const showsRepeats = (cut) => cut.repeatsWhole && isUncounted(cut);
/** The change stands under the two builds that it compares, and above any third. */
const laneTitles = (map) => (map.compared ? map.columns.toSpliced(2, 0, "change") : map.columns);

function titlesWidth(map, width) {
  const longest = Math.max(...laneTitles(map).map((title) => title.length));
  return Math.floor(Math.min(longest * CHARACTER + 6, width * 0.33));
}

/** How many of a strip's cuts have to share a box. */
function cutsInBox(strip, width) {
  const boxes = Math.floor((width - titlesWidth(strip.map, width)) / NARROWEST_BOX);
  return Math.ceil(strip.cuts.length / Math.max(boxes, 4));
}

const numberWidth = (strip) => String(strip.cuts.at(-1).k).length * CHARACTER + 6;

function inGroups(cuts, size) {
  const groups = [];
  for (let at = 0; at < cuts.length; at += size) groups.push(cuts.slice(at, at + size));
  return groups;
}

function worst(cuts) {
  const rank = (cut) =>
    3 * WORST_FIRST.indexOf(cut.status) - (hasDefect(cut) ? 2 : Number(hasWeakPoint(cut)));
  return cuts.reduce((found, cut) => (rank(cut) < rank(found) ? cut : found));
}

/** A stack of boxes for each group of cuts. `view` says what is chosen, and takes the clicks. */
function lanes(groups, width, view, widest = WIDEST_BOX) {
  const { strip } = groups[0][0];
  const titles = laneTitles(strip.map).map((title) =>
    Object.assign(element("span", "", title), { title }),
  );
  const left = titlesWidth(strip.map, width);
  const pitch = Math.min((width - left) / groups.length, widest);
  const every = Math.ceil(numberWidth(strip) / pitch);
  const stacks = groups.map((cuts, position) => {
    const node = stack(cuts, groups[0].length > 1, view);
    const fits = left + (position + 0.5) * pitch + numberWidth(strip) / 2 <= width + STRIP_PADDING;
    if (position % every === 0 && fits) node.append(element("span", "tick", String(cuts[0].k)));
    return node;
  });
  const node = element("div", "lanes", element("div", "titles", ...titles), ...stacks);
  node.style.setProperty("--titles", `${left}px`);
  node.style.setProperty("--pitch", `${pitch}px`);
  return node;
}

function stack(cuts, isShared, view) {
  const cut = worst(cuts);
  const node = element("div", "stack", ...cut.outcomes.map(verdictBox));
  if (cut.strip.map.compared)
    node.children[1].after(showsRepeats(cut) ? repeatsBox() : changeBox(cut.status));
  node.title = describe(cut);
  if (isShared) {
    // Lest one bad cut pass for thousands.
    const look = lookOf(cut);
    const alike = cuts.filter((each) => lookOf(each) === look).length;
    node.append(alike < cuts.length ? shareBar(alike / cuts.length) : element("span", "share all"));
    node.title += `. That holds for ${number(alike)} of the ${count(cuts.length, "cut")} here.`;
  }
  node.classList.toggle("after-gap", followsGap(cuts[0]));
  node.classList.toggle("chosen", cuts.includes(view.cut));
  node.classList.toggle("marked", cuts.some(isMarked));
  node.classList.toggle("only-repeats", cuts.filter(isMarked).every((each) => each.repeatsWhole));
  node.addEventListener("click", () => view.pick(cut));
  return node;
}

const followsGap = ({ strip, index, k }) => index > 0 && strip.cuts[index - 1].k < k - 1;

function shareBar(share) {
  const bar = element("span", "share");
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}
