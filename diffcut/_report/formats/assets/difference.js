// A value, with the places marked at which it differs from another.

const CONTEXT = 1500;
const MOST_MARKS = 50;
const MOST_PAIRS = 1_000_000;
const IN_WORD = /[\p{L}\p{N}_]/u;
const LONGEST_WORD = 24;
/** What texts.py puts between the items of a list. */
const BETWEEN_ITEMS = ",\n ";

/** How much two texts or lists have in common at their start and at their end. */
function sharedEnds(one, other) {
  const shortest = Math.min(one.length, other.length);
  let [start, end] = [0, 0];
  while (start < shortest && one[start] === other[start]) start++;
  while (start + end < shortest && one.at(-1 - end) === other.at(-1 - end)) end++;
  return [start, end];
}

/** The range of one text from its first difference to its last. */
function unlikeRange(one, other) {
  let [start, end] = sharedEnds(one, other);
  if (start + end < Math.min(one.length, other.length)) {
    const inWord = (char) => IN_WORD.test(char ?? "");
    for (let n = 0; n < LONGEST_WORD && inWord(one[start - 1]); n++) start--;
    for (let n = 0; n < LONGEST_WORD && end && inWord(one.at(-end)); n++) end--;
  }
  const splitsCharacter = (at) => Number(one.codePointAt(at - 1) > 0xffff);
  const stop = one.length - end;
  return [start - splitsCharacter(start), stop + splitsCharacter(stop)];
}

/** The positions of the most items that two lists have in the same order, in pairs. */
function commonItems(one, other) {
  if (one.length * other.length > MOST_PAIRS) return [];
  const most = Array.from({ length: one.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let a = one.length - 1; a >= 0; a--)
    for (let b = other.length - 1; b >= 0; b--)
      most[a][b] =
        one[a] === other[b] ? most[a + 1][b + 1] + 1 : Math.max(most[a + 1][b], most[a][b + 1]);
  const pairs = [];
  for (let a = 0, b = 0; a < one.length && b < other.length; ) {
    if (one[a] === other[b]) pairs.push([a++, b++]);
    else if (most[a + 1][b] >= most[a][b + 1]) a++;
    else b++;
  }
  return pairs;
}

const itemsOf = (text) => /^\[.+\]$/s.test(text) && text.slice(1, -1).split(BETWEEN_ITEMS);

/** Lists are compared by item, so that one lost item does not mark all that follow it. */
function unlikeRanges(text, otherText) {
  const [one, other] = [itemsOf(text), itemsOf(otherText)];
  if (!one || !other) return [unlikeRange(text, otherText)];
  const starts = [1];
  for (const item of one) starts.push(starts.at(-1) + item.length + BETWEEN_ITEMS.length);
  const [first, end] = sharedEnds(one, other);
  const middles = [one, other].map((items) => items.slice(first, items.length - end));
  const ranges = [];
  let [a, b] = [0, 0];
  for (const [nextA, nextB] of [...commonItems(...middles), middles.map((m) => m.length)]) {
    const runs = [middles[0].slice(a, nextA), middles[1].slice(b, nextB)];
    const offset = Math.min(starts[first + a], text.length - 1);
    const range = unlikeRange(...runs.map((run) => run.join(BETWEEN_ITEMS)));
    if (runs.some((run) => run.length)) ranges.push(range.map((at) => at + offset));
    [a, b] = [nextA + 1, nextB + 1];
  }
  return ranges.length > MOST_MARKS ? [[ranges[0][0], ranges.at(-1)[1]]] : ranges;
}

function shortened(text) {
  if (text.length <= 2 * CONTEXT + 100) return [text];
  const gap = `… ${number(text.length - 2 * CONTEXT)} characters left out …`;
  const [head, tail] = [text.slice(0, CONTEXT), text.slice(-CONTEXT)];
  return [head.toWellFormed(), element("i", "", gap), tail.toWellFormed()];
}

/** Both arguments are indexes of texts. With no `other`, nothing is marked. */
function markedValue(index, other) {
  if (!index) return element("pre", "", element("i", "", "none"));
  const text = textAt(index);
  const pre = element("pre", /^[[{]/.test(text) ? "json" : "");
  const isTooLong = other && (isClipped(index) || isClipped(other));
  if (isTooLong) pre.append(element("i", "", "The values are too long to mark the difference.\n"));
  let at = 0;
  for (const [start, end] of other && !isTooLong ? unlikeRanges(text, textAt(other)) : []) {
    const mark = element("mark", "", ...shortened(text.slice(start, end)));
    if (start === end) mark.title = "The other value has more here.";
    pre.append(...shortened(text.slice(at, start)), mark);
    at = end;
  }
  pre.append(...shortened(text.slice(at)));
  return pre;
}

/** Scrolls each value, and never the page, so that its first mark is in view. */
function scrollToMarks(root) {
  for (const pre of root.querySelectorAll("pre:has(mark)"))
    pre.scrollTop = pre.querySelector(".cause, mark").offsetTop - pre.clientHeight * 0.45;
}
