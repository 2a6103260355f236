// The panel that says what happened at the chosen cut.

const NEIGHBOUR_BOX = 30;

function statusNote(cut) {
  const { status } = cut;
  const entry = legendEntry(changeBox(status), inWords(status), data.changes[status].meaning);
  return element("ul", "verdicts", showsRepeats(cut) ? repeatsEntry() : entry);
}

function repeatsNote(cut) {
  const whole = cut.strip.failedWhole;
  const failure = "a failure of the whole stream";
  return element(
    "p",
    "repeats",
    "This cut only repeats ",
    whole ? linkTo(fragmentOf(whole), failure) : failure,
    ".",
  );
}

function findingNote({ title }) {
  return element("p", "back", "Finding: ", linkTo(`#${title.id}`, title.textContent));
}

function commandNodes({ strip, k, outcomes }) {
  // Sweeps that stand side by side have a command each.
  const own = strip.commands.filter((_, at) => strip.commands.length === 1 || outcomes[at]);
  const commands = new Set(own.filter(Boolean).map(([before, after]) => before + k + after));
  const nodes = [...commands].map((command) => {
    const words = command.split(/(?<= )/).map((word) => element("span", "", word));
    const pre = element("pre", "", ...words);
    const copy = button("Copy", async () => {
      try {
        await navigator.clipboard.writeText(command);
        copy.textContent = "Copied";
      } catch {
        getSelection().selectAllChildren(pre);
        copy.textContent = "Selected";
      }
    });
    return element("div", "command", pre, copy);
  });
  return nodes.length ? [element("h4", "", "Run this cut alone"), ...nodes] : [];
}

function account(cut) {
  const { strip } = cut;
  const { telling, others } = observations(cut);
  const place = textAt(cut.place);
  const spelling = element("b", "", strip.spelling);
  const link = linkTo(fragmentOf(cut), element("code", "", strip.name + cut.k));
  return [
    element("h3", "", cutTitle(cut)),
    strip.spelling && element("p", "hint", "The stream comes with ", spelling, "."),
    element("p", "hint link", "Link to this cut: ", link),
    place && element("p", "hint", `Where it lies: ${place}.`),
    ...cut.findings.map(findingNote),
    strip.map.compared && statusNote(cut),
    cut.repeatsWhole && repeatsNote(cut),
    verdictList(cut),
    expectation(cut),
    ...telling,
    element("h4", "", "What the server sends"),
    ...wire(cut),
    ...commandNodes(cut),
    ...others,
  ].filter(Boolean);
}

class Inspector {
  constructor(view) {
    this.view = view;
    this.near = [];
    this.steps = [
      button("‹", () => view.pick(nextCut(view.cut, -1)), "Previous cut"),
      button("›", () => view.pick(nextCut(view.cut, 1)), "Next cut"),
    ];
    this.neighbours = element("div", "neighbours");
    this.account = element("div", "account");
    // These come first, so that nothing of varying height can move them from under a finger.
    const bar = element("div", "steps", this.steps[0], this.neighbours, this.steps[1]);
    this.node = element("div", "inspector", bar, this.account);
  }

  show(cut) {
    if (cut !== this.cut) this.node.scrollTop = 0;
    this.cut = cut;
    this.account.replaceChildren(...account(cut));
    this.drawNeighbours(cut);
    scrollToMarks(this.account);
  }

  /** The cuts around the chosen one, in a box each, where its strip has no room for that. */
  drawNeighbours(cut) {
    const { strip } = cut;
    if (cutsInBox(strip, this.view.width) === 1) {
      const position = `Cut at ${number(cut.k)} of ${count(strip.of, unitOf(strip))}`;
      this.neighbours.replaceChildren(element("p", "hint", position));
      return;
    }
    const width = this.neighbours.clientWidth;
    const box = Math.max(numberWidth(strip), NEIGHBOUR_BOX);
    const room = Math.max(Math.floor((width - titlesWidth(strip.map, width)) / box), 3);
    if (!this.near.includes(cut) || this.near.length !== room) {
      const first = Math.max(Math.min(cut.index - (room >> 1), strip.cuts.length - room), 0);
      this.near = strip.cuts.slice(first, first + room);
    }
    this.neighbours.replaceChildren(lanes(inGroups(this.near, 1), width, this.view, 2 * box));
  }
}
