// One map on the page: its strips, and its chosen cut.

const FEWEST_STRIPS = 4;
const MOST_STRIPS = 12;
/** What a strip has on a sheet of paper, whose layout cannot be measured beforehand. */
const PRINTED_WIDTH = 660;
/** As in page.css. The inspector then stands under the chosen strip, and not beside the list. */
const narrow = matchMedia("screen and (max-width: 60rem)");

/** The finding whose cuts are underlined, in every map. */
let markedFinding;
const isMarked = (cut) => cut.findings.includes(markedFinding);

function isQuiet(strip) {
  const isSound = (cut) => !hasDefect(cut) && !hasWeakPoint(cut) && !cut.findings.length;
  const isSame = (cut) => ["unchanged", "with no defect"].includes(cut.status);
  return strip.cuts.every((cut) => isSame(cut) && isSound(cut));
}

class MapView {
  constructor(section, onPick) {
    this.section = section;
    this.onPick = onPick;
    this.map = data.maps[section.dataset.map];
    this.map.view = this;
    this.inView = new Set();
    this.inspector = new Inspector(this);
    this.more = button("", () => this.unfold());
    this.nodes = this.map.strips.map((strip) => this.stripNodes(strip));
    this.list = element("div", "strips", ...this.nodes.map(({ node }) => node), this.more);
    this.panes = element("div", "panes", this.list, this.inspector.node);
    this.legend = legend(this.map);
    section.replaceChildren(this.legend, this.panes);

    const examples = findings.flatMap((finding) => finding.examples);
    this.cut = examples.find((cut) => cut.strip.map === this.map) ?? worst(this.map.strips[0].cuts);
    this.fold();
    this.layOut();
    // Later strips are drawn only when in view, so that thousands of them cost little.
    const watcher = new IntersectionObserver(this.drawSeen.bind(this), { rootMargin: "600px" });
    for (const { node } of this.nodes) watcher.observe(node);
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(this.list);
  }

  stripNodes(strip) {
    const detail = element("p", "hint");
    const slider = Object.assign(element("div", "slider"), {
      role: "slider",
      tabIndex: -1,
      ariaLabel: `${stripTitle(strip)}: ${strip.name}`,
      ariaValueMin: strip.cuts[0].k,
      ariaValueMax: strip.cuts.at(-1).k,
      ariaValueNow: strip.cuts[0].k,
    });
    const node = element("div", "strip", element("h3", "", stripTitle(strip)), detail, slider);
    node.dataset.strip = strip.index;
    return { node, detail, slider };
  }

  /** Hides the later strips, so that the rest of the report stays within reach. */
  fold() {
    const { strips } = this.map;
    const notable = strips.findLastIndex((strip) => !isQuiet(strip)) + 1;
    const shown = Math.min(Math.max(notable, FEWEST_STRIPS), MOST_STRIPS);
    const hidden = strips.length - shown > 2 ? this.nodes.slice(shown) : [];
    for (const { node } of hidden) node.hidden = true;
    const quiet = this.map.compared ? "in which nothing changed" : "with no defect";
    this.more.textContent =
      `Show ${number(hidden.length)} more rows of cuts` + (notable <= shown ? `, ${quiet}` : "");
    this.more.hidden = !hidden.length;
  }

  unfold() {
    for (const { node } of this.nodes) node.hidden = false;
    this.more.hidden = true;
  }

  /** Fits the map to a width. A strip that is not drawn yet gets its height, so that none moves. */
  layOut(width = this.printing ? PRINTED_WIDTH : this.nodes[0].slider.clientWidth) {
    if (width === this.width) return;
    this.width = width;
    let anyShared = false;
    this.map.strips.forEach((strip, at) => {
      const size = cutsInBox(strip, width);
      const { detail, slider } = this.nodes[at];
      detail.replaceChildren(...stripDetail(strip, size).filter(Boolean));
      slider.style.setProperty("--lanes", laneTitles(this.map).length);
      slider.classList.toggle("shared", size > 1);
      anyShared ||= size > 1;
    });
    this.legend.classList.toggle("has-shared", anyShared);
    this.redraw();
    this.choose(this.cut, this.depth);
  }

  drawSeen(changes) {
    for (const { target, isIntersecting } of changes) {
      const strip = this.map.strips[target.dataset.strip];
      if (!isIntersecting) this.inView.delete(strip);
      else {
        this.inView.add(strip);
        this.draw(strip);
      }
    }
  }

  redraw() {
    // The first ones are always drawn, so that a screenshot of the whole page has them.
    const first = this.map.strips.slice(0, this.printing ? Infinity : MOST_STRIPS + 2);
    for (const strip of new Set([...first, ...this.inView, this.cut.strip])) this.draw(strip);
    this.inspector.drawNeighbours(this.cut);
  }

  draw(strip) {
    const groups = inGroups(strip.cuts, cutsInBox(strip, this.width));
    this.nodes[strip.index].slider.replaceChildren(lanes(groups, this.width, this));
  }

  setPrinting(printing) {
    this.printing = printing;
    this.width = undefined;
    this.layOut();
  }

  /** `depth` is where the reader means to be, which a short strip may not have. */
  choose(cut, depth = depthOf(cut)) {
    const previous = this.cut.strip;
    Object.assign(this, { cut, depth });
    for (const strip of new Set([previous, cut.strip])) {
      const { node, slider } = this.nodes[strip.index];
      node.classList.toggle("current", strip === cut.strip);
      slider.tabIndex = strip === cut.strip ? 0 : -1;
      this.draw(strip);
    }
    const { node, slider } = this.nodes[cut.strip.index];
    Object.assign(slider, { ariaValueNow: cut.k, ariaValueText: describe(cut) });
    if (node.hidden) this.unfold();
    const before = narrow.matches && !this.printing ? node : this.list;
    if (before.nextSibling !== this.inspector.node) before.after(this.inspector.node);
    this.inspector.show(cut);
  }

  /** Chooses a cut for a click or a tap. What was tapped stays where it is on the screen. */
  pick(cut) {
    const isStep = this.inspector.steps.includes(document.activeElement);
    const { node, slider } = this.nodes[cut.strip.index];
    const anchor = isStep ? this.inspector.node : node;
    const focused = isStep ? document.activeElement : slider;
    const { top } = anchor.getBoundingClientRect();
    this.onPick(cut);
    scrollBy(0, anchor.getBoundingClientRect().top - top);
    focused.focus({ preventScroll: true });
  }

  /** Brings the chosen cut and what is said of it into view. */
  reveal(block = "nearest") {
    const { node, slider } = this.nodes[this.cut.strip.index];
    node.scrollIntoView({ block: narrow.matches ? "start" : block });
    if (!narrow.matches) {
      this.inspector.node.scrollIntoView({ block: "nearest" });
      node.scrollIntoView({ block: "nearest" });
    }
    slider.focus({ preventScroll: true });
  }

  unfoldMarked() {
    const isHidden = (strip) => this.nodes[strip.index].node.hidden;
    if (this.map.strips.some((strip) => isHidden(strip) && strip.cuts.some(isMarked)))
      this.unfold();
  }

  /** How many pixels of its height are on the screen. */
  get exposure() {
    const { top, bottom } = this.panes.getBoundingClientRect();
    const isShown = !this.section.closest("details:not([open])");
    return isShown ? Math.max(Math.min(bottom, innerHeight) - Math.max(top, 0), 0) : 0;
  }
}
