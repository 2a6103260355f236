// A map: its strips, and the choice of a cut by mouse or keyboard.

const BOX_WIDTH = 17;
const TITLES_WIDTH = 120;
const NEIGHBOURS = 7;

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
    const watcher = new IntersectionObserver((changes) => this.reveal(changes), {
      root: this.list,
      rootMargin: "400px",
    });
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
    return Math.ceil(
      strip.cuts.length / Math.max(Math.floor((this.width - TITLES_WIDTH) / BOX_WIDTH), 8),
    );
  }

  draw(at) {
    const strip = this.map.strips[at];
    const size = this.scale(strip);
    const title = element("h3", "", nameOf(strip));
    const key = `Each box is the gravest of ${number(size)} cuts; its bar shows how many are like it.`;
    if (size > 1) title.append(element("span", "", key));
    const chosen = at === this.current ? this.index : -1;
    const spans = spansOf(0, strip.cuts.length, size);
    this.nodes[at].replaceChildren(
      title,
      lanes(this.map, strip, spans, chosen, (index) => this.go(at, index)),
    );
  }

  press(event, at) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const strip = this.map.strips[at];
    const index = at === this.current ? this.index : 0;
    const along = (step) => [
      at,
      event.shiftKey ? nextChange(this.map, strip, index, step) : index + step,
    ];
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
    const near = spansOf(
      Math.max(index - NEIGHBOURS, 0),
      Math.min(index + NEIGHBOURS + 1, strip.cuts.length),
      1,
    );
    this.inspector.replaceChildren(
      element("h3", "", `Cut ${k} of ${strip.of}${place && ` (${place})`}: ${findingOf(cut)}`),
      element("p", "hint", element("code", "", id)),
      ...(this.scale(strip) > 1
        ? [lanes(this.map, strip, near, index, (to) => this.go(at, to))]
        : []),
      ...wire(strip, k),
      observations(this.map, cut),
    );
    const mark = this.inspector.querySelector("mark");
    if (mark) mark.parentNode.scrollTop = mark.offsetTop - mark.parentNode.clientHeight * 0.6;
  }
}

for (const section of document.querySelectorAll(".map")) new CutMap(section);
