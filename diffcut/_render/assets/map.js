// Draws the data that cutmap.py writes. All of it is untrusted, so it only ever becomes text nodes.

const data = JSON.parse(document.getElementById("cuts").textContent);

const VERDICT_SIGNS = {
  intact: "✓", reported: "!", unjudged: "–", unmeasured: "?",
  silent: "S", unsaved: "U", altered: "A", broken: "B", violated: "V", hung: "H", crashed: "C",
};
const CHANGE_SIGNS = {
  regressed: "▼", fixed: "▲", "still-broken": "✕", changed: "≠", flaky: "~", unmeasured: "?",
};
const BOX_WIDTH = 17;
const TITLES_WIDTH = 120;
const NEIGHBOURS = 7;
const BYTES_BEFORE = 4000;
const BYTES_AFTER = 400;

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
    Object.keys(signs).filter((name) => used.has(name)).map((name) => element("span", "", box(name), name));
  findings.delete("unmeasured"); // The verdict of that name has the same sign.
  return element(
    "div", "legend",
    ...keys(VERDICT_SIGNS, verdicts, (name) => verdictBox([name])),
    ...keys(CHANGE_SIGNS, findings, changeBox),
    element("span", "hint", "Click a cut, or use the arrow keys. Shift jumps to where the outcome changes."),
  );
}

/** One stack of boxes for each [first, last] of the strip's cuts, showing the gravest of them. */
function lanes(map, strip, spans, chosen, choose) {
  const titles = element("div", "stack titles", ...map.columns.map((title) => element("div", "", title)));
  const roomForTicks = spans.length <= 21 && strip.of < 1000;
  const stacks = spans.map(([first, last], position) => {
    const index = gravest(map, strip, first, last);
    const cut = strip.cuts[index];
    const stack = element("div", "stack", ...map.columns.map((_, column) => verdictBox(outcomeOf(cut, column)?.[0])));
    if (map.compared) stack.append(changeBox(findingOf(cut)));
    if (spans[0][1] > spans[0][0]) stack.append(shareBar(map, strip.cuts.slice(first, last + 1), cut));
    stack.append(element("div", "tick", roomForTicks || position % 4 === 0 ? strip.cuts[first][0] : ""));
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

function verdictsAt(map, cut) {
  return map.columns.map((_, column) => outcomeOf(cut, column)?.[0].join(" or ") ?? "not run");
}

function describe(map, cut) {
  const verdicts = verdictsAt(map, cut).map((verdict, column) => `${map.columns[column]} ${verdict}`);
  return `k=${cut[0]}: ${[...verdicts, findingOf(cut)].join(", ")}`;
}

const lookOf = (map, cut) => String([cut[1], verdictsAt(map, cut)]);
const nameOf = (strip) => [strip.stream, strip.spelling, strip.kind, strip.ending].join(" / ");

function observations(map, cut) {
  const outcomes = map.columns.map((_, column) => outcomeOf(cut, column));
  const row = (name, texts, differs) =>
    element(
      "tr", differs ? "differs" : "",
      element("th", "", differs ? `${name} ≠` : name),
      ...texts.map((text) => element("td", "", element("pre", "", text))),
    );
  const verdicts = verdictsAt(map, cut);
  const rows = [row("verdict", verdicts, new Set(verdicts).size > 1)];
  data.fields.forEach((field, at) => {
    const texts = outcomes.map((outcome) => outcome?.[1 + at]);
    const differs = new Set(texts.filter((text) => text !== undefined)).size > 1;
    const hasAny = texts.some((text) => text && data.texts[text] !== "{}");
    if (hasAny) rows.push(row(field, texts.map((text) => data.texts[text] ?? ""), differs));
  });
  rows.push(row("elapsed", outcomes.map((outcome, column) => (outcome ? `${number(elapsedOf(cut, column))} ms` : ""))));
  const head = element("tr", "", element("td", ""), ...map.columns.map((title) => element("th", "", title)));
  return element("table", "", head, ...rows);
}

/** Bytes as text, with line ends, invisible characters and pieces of a character spelled out. */
function spell(bytes) {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  const hex = (value, digits) => value.toString(16).padStart(digits, "0");
  let text = "";
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === 10) text += "\\n\n";
    else if (byte === 13) text += bytes[at + 1] === 10 ? "\\r" : "\\r\n";
    else if (byte >= 32 && byte < 127) text += String.fromCharCode(byte);
    else {
      const size = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2;
      try {
        if (byte < 0xc2) throw new RangeError("starts no character");
        const char = decoder.decode(bytes.subarray(at, at + size));
        text += /[\p{C}\p{Z}]/u.test(char) ? `\\u{${hex(char.codePointAt(0), 4)}}` : char;
        at += size - 1;
      } catch {
        text += `\\x${hex(byte, 2)}`;
      }
    }
  }
  return text;
}

function wire(strip, k) {
  const body = data.bodies[strip.body];
  const offset = strip.kind !== "events" || k === 0 ? k : body?.steps[k - 1];
  if (!body || offset === undefined) return [element("p", "hint", "The result does not hold these bytes.")];
  body.bytes ??= Uint8Array.from(atob(body.base64), (char) => char.charCodeAt(0));
  const { bytes } = body;
  const isSplit = strip.kind === "splits";
  let caption = `Sent ${number(Math.min(offset, bytes.length))} of ${number(bytes.length)} bytes`;
  if (isSplit) caption = `Sent all ${number(bytes.length)} bytes in two writes`;
  if (strip.ending === "abort") caption = `The consumer stops after ${k} items; the mark is after ${k} events`;
  const start = Math.max(offset - BYTES_BEFORE, 0);
  const end = offset + BYTES_AFTER;
  const later = isSplit || strip.ending === "abort" ? "later" : "";
  return [
    element("p", "hint", caption),
    element(
      "pre", "wire",
      element("span", "sent", (start ? "…" : "") + spell(bytes.subarray(start, offset))),
      element("mark", "", isSplit ? "split" : strip.ending),
      element("span", `unsent ${later}`, spell(bytes.subarray(offset, end)) + (end < bytes.length ? "…" : "")),
    ),
  ];
}

/** The next cut in a direction at which the verdicts or the finding change, else the last. */
function nextChange(map, strip, index, step) {
  const here = lookOf(map, strip.cuts[index]);
  while (strip.cuts[index + step] && lookOf(map, strip.cuts[index]) === here) index += step;
  return index;
}

class CutMap {
  constructor(section) {
    this.map = data.maps[section.dataset.map];
    this.list = element("div", "strips");
    this.inspector = element("div", "inspector");
    this.visible = new Set();
    this.current = 0;
    // Only the strips in view are drawn, so that thousands of them cost little.
    const watcher = new IntersectionObserver((changes) => this.reveal(changes), { root: this.list, rootMargin: "400px" });
    this.nodes = this.map.strips.map((strip, at) => this.node(strip, at));
    for (const node of this.nodes) {
      this.list.append(node);
      watcher.observe(node);
    }
    section.replaceChildren(legend(this.map), this.list, this.inspector);
    new ResizeObserver(() => this.resize()).observe(section);
    this.width = this.list.clientWidth;
    this.choose(0, gravest(this.map, this.map.strips[0], 0, this.map.strips[0].cuts.length - 1));
  }

  node(strip, at) {
    const node = element("div", "strip", element("h3", "", nameOf(strip)));
    Object.assign(node, { role: "slider", tabIndex: -1, ariaLabel: nameOf(strip) });
    Object.assign(node, { ariaValueMin: strip.cuts[0][0], ariaValueMax: strip.cuts.at(-1)[0] });
    node.ariaValueNow = strip.cuts[0][0];
    node.dataset.strip = at;
    node.addEventListener("keydown", (event) => this.press(event, at));
    return node;
  }

  reveal(changes) {
    for (const { target, isIntersecting } of changes) {
      const at = Number(target.dataset.strip);
      if (!isIntersecting) this.visible.delete(at);
      else {
        this.visible.add(at);
        this.draw(at);
      }
    }
  }

  resize() {
    if (this.width === this.list.clientWidth) return;
    this.width = this.list.clientWidth;
    requestAnimationFrame(() => this.visible.forEach((at) => this.draw(at)));
  }

  /** How many cuts share a box. */
  scale(strip) {
    return Math.ceil(strip.cuts.length / Math.max(Math.floor((this.width - TITLES_WIDTH) / BOX_WIDTH), 8));
  }

  draw(at) {
    const strip = this.map.strips[at];
    const size = this.scale(strip);
    const title = element("h3", "", nameOf(strip));
    const key = `Each box is the gravest of ${number(size)} cuts; its bar shows how many are like it.`;
    if (size > 1) title.append(element("span", "", key));
    const chosen = at === this.current ? this.index : -1;
    const spans = spansOf(0, strip.cuts.length, size);
    this.nodes[at].replaceChildren(title, lanes(this.map, strip, spans, chosen, (index) => this.go(at, index)));
  }

  press(event, at) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const strip = this.map.strips[at];
    const index = at === this.current ? this.index : 0;
    const along = (step) => [at, event.shiftKey ? nextChange(this.map, strip, index, step) : index + step];
    const move = {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowUp: () => [at - 1, index],
      ArrowDown: () => [at + 1, index],
      Home: () => [at, 0],
      End: () => [at, Infinity],
    }[event.key];
    if (!move) return;
    event.preventDefault();
    this.go(...move());
  }

  go(at, index) {
    const strip = this.map.strips[at];
    if (!strip) return;
    this.choose(at, Math.min(Math.max(index, 0), strip.cuts.length - 1));
    this.nodes[at].focus();
  }

  choose(at, index) {
    const previous = this.current;
    [this.current, this.index] = [at, index];
    for (const each of new Set([previous, at])) {
      this.nodes[each].classList.toggle("current", each === at);
      this.nodes[each].tabIndex = each === at ? 0 : -1;
      this.draw(each);
    }
    const cut = this.map.strips[at].cuts[index];
    Object.assign(this.nodes[at], { ariaValueNow: cut[0], ariaValueText: describe(this.map, cut) });
    this.inspect(at, index);
  }

  inspect(at, index) {
    const strip = this.map.strips[at];
    const cut = strip.cuts[index];
    const [k] = cut;
    const place = data.texts[cut[2]] || (k === strip.of && strip.kind !== "splits" ? "whole" : "");
    const id = [strip.stream, strip.spelling, strip.kind, strip.ending, k].join("/");
    const near = spansOf(Math.max(index - NEIGHBOURS, 0), Math.min(index + NEIGHBOURS + 1, strip.cuts.length), 1);
    this.inspector.replaceChildren(
      element("h3", "", `Cut ${k} of ${strip.of}${place && ` (${place})`}: ${findingOf(cut)}`),
      element("p", "hint", element("code", "", id)),
      ...(this.scale(strip) > 1 ? [lanes(this.map, strip, near, index, (to) => this.go(at, to))] : []),
      ...wire(strip, k),
      observations(this.map, cut),
    );
    const mark = this.inspector.querySelector("mark");
    if (mark) mark.parentNode.scrollTop = mark.offsetTop - mark.parentNode.clientHeight * 0.6;
  }
}

for (const section of document.querySelectorAll(".map")) new CutMap(section);
