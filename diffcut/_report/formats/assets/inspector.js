// What is shown of the chosen cut: the observations, and the bytes.

const BYTES_BEFORE = 4000;
const BYTES_AFTER = 400;

function observations(map, cut) {
  const outcomes = map.columns.map((_, column) => outcomeOf(cut, column));
  const row = (name, texts, differs) =>
    element(
      "tr",
      differs ? "differs" : "",
      element("th", "", differs ? `${name} ≠` : name),
      ...texts.map((text) => element("td", "", element("pre", "", text))),
    );
  const verdicts = verdictsAt(map, cut);
  const rows = [row("verdict", verdicts, new Set(verdicts).size > 1)];
  data.fields.forEach((field, at) => {
    const texts = outcomes.map((outcome) => outcome?.[1 + at]);
    const differs = new Set(texts.filter((text) => text !== undefined)).size > 1;
    const hasAny = texts.some((text) => text && data.texts[text] !== "{}");
    if (hasAny)
      rows.push(
        row(
          field,
          texts.map((text) => data.texts[text] ?? ""),
          differs,
        ),
      );
  });
  rows.push(
    row(
      "elapsed",
      outcomes.map((outcome, column) => (outcome ? `${number(elapsedOf(cut, column))} ms` : "")),
    ),
  );
  const head = element(
    "tr",
    "",
    element("td", ""),
    ...map.columns.map((title) => element("th", "", title)),
  );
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

const bytesOf = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));

function wire(strip, k) {
  const body = data.bodies[strip.body];
  const isAbort = strip.countsItems;
  let offset = strip.kind !== "events" || k === 0 ? k : body?.steps[k - 1];
  if (isAbort) offset = body?.steps.at(-1);
  if (!body || offset === undefined)
    return [element("p", "hint", "The result does not hold these bytes.")];
  body.bytes ??= bytesOf(body.base64);
  const { bytes } = body;
  const isSplit = strip.kind === "splits";
  let caption = `Sent ${number(Math.min(offset, bytes.length))} of ${number(bytes.length)} bytes`;
  if (isSplit) caption = `Sent all ${number(bytes.length)} bytes in two writes`;
  if (isAbort) caption = `These events were sent only until the consumer stopped, at item ${k}`;
  if (body.padding) caption += `, and ${number(body.padding[1])} spaces at byte ${body.padding[0]}`;
  const start = Math.max(offset - BYTES_BEFORE, 0);
  const end = offset + BYTES_AFTER;
  return [
    element("p", "hint", caption),
    element(
      "pre",
      "wire",
      element("span", "sent", (start ? "…" : "") + spell(bytes.subarray(start, offset))),
      isAbort ? "" : element("mark", "", isSplit ? "split" : strip.ending),
      strip.adds ? element("span", "added", spell(bytesOf(strip.adds))) : "",
      element(
        "span",
        isSplit ? "unsent later" : "unsent",
        spell(bytes.subarray(offset, end)) + (end < bytes.length ? "…" : ""),
      ),
    ),
  ];
}
