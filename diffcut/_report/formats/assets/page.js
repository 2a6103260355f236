// The page as a whole: its address, links between findings and cuts, the keys and printing.

const views = [...document.querySelectorAll(".map")].map((section) => new MapView(section, pick));
/** The map in which the reader last chose a cut. */
let active = views[0];

function select(cut, { finding = markedFinding, depth } = {}) {
  active = cut.strip.map.view;
  active.choose(cut, depth);
  mark(cut.findings.includes(finding) ? finding : cut.findings[0]);
}

function mark(finding) {
  if (finding === markedFinding) return;
  markedFinding = finding;
  for (const view of views) view.redraw();
}

function pick(cut) {
  select(cut);
  remember();
}

/** Puts the chosen cut in the address, with no new step for the Back button. */
function remember() {
  history.replaceState(null, "", location.href.split("#")[0] + fragmentOf(active.cut));
}

function cutAt(fragment) {
  const [, link, k] = fragment.match(/^(.*\/)(\d+)$/) ?? [];
  // Chat programs and mail write a "+" as "%2B", and the other way round.
  const plain = (text) => new URLSearchParams(`_=${text?.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("_");
  const strip = data.maps.flatMap((map) => map.strips).find((each) => plain(each.link) === plain(link));
  return strip?.cuts.find((cut) => cut.k === Number(k));
}

function openAround(node) {
  for (let at = node; (at = at.parentElement?.closest("details")); ) at.open = true;
}

function showCut(cut, options, block) {
  const { view } = cut.strip.map;
  openAround(view.section);
  view.layOut();
  select(cut, options);
  view.reveal(block);
}

function follow(fragment, finding) {
  const cut = cutAt(fragment);
  const title = findings.find((each) => `#${each.title.id}` === fragment)?.title;
  document.querySelector(".lost")?.remove();
  if (cut) {
    showCut(cut, { finding }, "start");
    if (finding) for (const view of views) view.unfoldMarked();
  } else if (title) {
    openAround(title);
    title.scrollIntoView();
    title.focus({ preventScroll: true });
  } else if (fragment.includes("cut=")) {
    document.body.prepend(element("p", "alerts lost", "This report lacks the cut in the link."));
    scrollTo(0, 0);
  }
}

function onClick(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (link.hash !== location.hash) history.pushState(null, "", link.href);
  follow(link.hash, findings[link.dataset.finding - 1]);
}

/** The cut to which a key leads. With none, the key is left to the browser. */
function target({ key, shiftKey }, view, isInView) {
  const { cut, depth, map } = view;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  // A reader of the text must not be taken away from it, and still needs the keys that scroll.
  if (!isInView) return undefined;
  const isFocused = view.section.contains(document.activeElement);
  if (key === "ArrowLeft" || key === "ArrowRight") {
    if (!isFocused && view.exposure < innerHeight / 2) return undefined;
    return { cut: shiftKey ? nextChange(cut, step) : (cut.strip.cuts[cut.index + step] ?? cut) };
  }
  if (!isFocused) return undefined;
  const strip = map.strips[cut.strip.index + step];
  if (strip) return { cut: nearest(strip, depth), depth };
  if (key === "Home" || key === "End") return { cut: cut.strip.cuts.at(key === "Home" ? 0 : -1) };
  return undefined;
}

function onKeyDown(event) {
  if (!active || event.altKey || event.ctrlKey || event.metaKey) return;
  const isSelecting = event.shiftKey && !getSelection().isCollapsed;
  if (isSelecting || event.target.closest("pre, .scroll")) return;
  const mostShown = views.reduce((a, b) => (b.exposure > a.exposure ? b : a), active);
  const view = active.exposure && active.section.contains(event.target) ? active : mostShown;
  const found = target(event, view, view.exposure > 0);
  if (!found) return;
  event.preventDefault();
  showCut(found.cut, { depth: found.depth });
  // Browsers limit how often the address may change, so a held key waits for its release.
  if (event.repeat) addEventListener("keyup", remember, { once: true });
  else remember();
}

let openedForPrint = [];

function setPrinting(printing) {
  if (printing) openedForPrint.push(...document.querySelectorAll("details:not([open])"));
  for (const details of openedForPrint) details.open = printing;
  if (!printing) openedForPrint = [];
  for (const view of views) view.setPrinting(printing);
}

addEventListener("click", onClick);
addEventListener("keydown", onKeyDown);
addEventListener("hashchange", () => follow(location.hash));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
if (active) {
  active.legend.open = true;
  mark(active.cut.findings[0]);
}
follow(location.hash);
