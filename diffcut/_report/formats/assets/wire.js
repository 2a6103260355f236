// The stream as the chosen cut sends it.

const BYTES_BEFORE = 4000;
const BYTES_AFTER = 400;
const BYTES_IN_SIGHT = 1000;
const PLACEHOLDER = /"\{\{(request\.[\w./-]+)\}\}"|\{\{(request\.[\w./-]+)\}\}/g;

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

function decode(base64) {
  const binary = atob(base64);
  const placeholders = [...binary.matchAll(PLACEHOLDER)].map((found) => ({
    start: found.index,
    end: found.index + found[0].length,
    name: found[1] ?? found[2],
  }));
  return { bytes: Uint8Array.from(binary, (char) => char.charCodeAt(0)), placeholders };
}

/** The bytes from `start` to `end`. A placeholder is not what was sent, so it is set apart. */
function excerpt({ bytes, placeholders }, start = 0, end = bytes.length) {
  const nodes = [];
  let at = start;
  for (const each of placeholders.filter((p) => Math.max(p.start, start) < Math.min(p.end, end))) {
    const part = each.start < start || each.end > end ? "part of " : "";
    nodes.push(spell(bytes.subarray(at, each.start)));
    nodes.push(element("span", "placeholder", `‹${part}${each.name}›`));
    at = each.end;
  }
  return [...nodes, spell(bytes.subarray(at, end))];
}

function wireCaption({ strip, k }, body, offset) {
  const size = body.decoded.bytes.length;
  let text = `The stream stops after ${number(offset)} of ${count(size, "byte")}.`;
  if (offset < size) text += " The grey part is left out.";
  else text = `The stream has all ${count(size, "byte")}.`;
  if (strip.kind === "splits") text = "The grey part is sent once the SDK has read the rest.";
  if (strip.countsItems)
    text = `These events are sent only until the caller stops, after ${count(k, "item")}.`;
  if (body.padding)
    text += ` It also has ${number(body.padding[1])} spaces at byte ${number(body.padding[0])}.`;
  return text;
}

function wire(cut) {
  const { strip, k } = cut;
  const body = data.bodies[strip.body];
  let offset = strip.kind !== "events" || k === 0 ? k : body?.steps[k - 1];
  if (strip.countsItems) offset = body?.steps.at(-1);
  offset = strip.stopsEarlier[k] ?? offset;
  if (!body?.base64 || offset === undefined)
    return [element("p", "hint", "The result does not hold these bytes.")];
  body.decoded ??= decode(body.base64);
  const size = body.decoded.bytes.length;
  offset = Math.min(offset, size);
  // Where all of a stream arrives, what matters is its spelling, and not its end.
  const cause = offset === size && strip.completes ? Math.min(body.respelled ?? size, size) : offset;
  const [start, end] = [Math.max(cause - BYTES_BEFORE, 0), offset + BYTES_AFTER];
  const pause = Math.min(cause + BYTES_BEFORE, offset);
  const pre = element(
    "pre",
    size <= BYTES_IN_SIGHT ? "wire short" : "wire",
    element(
      "span",
      "sent",
      start > 0 && "…",
      ...excerpt(body.decoded, start, cause),
      cause < offset && element("span", "cause"),
      ...excerpt(body.decoded, cause, pause),
      pause < offset && "…",
    ),
    !strip.countsItems && element("mark", "", strip.kind === "splits" ? "split" : strip.brief),
    strip.adds && element("span", "added", ...excerpt(decode(strip.adds))),
    element("span", "unsent", ...excerpt(body.decoded, offset, end), end < size && "…"),
  );
  const filled =
    "A name in ‹ › is a placeholder, and not the bytes sent. The server fills it in from the " +
    "SDK's request, unless the probe or a remark says otherwise. The result does not hold the " +
    "values, so bytes are counted as the stream is written.";
  const refusal = [
    element("p", "hint", "The edit's answer has this body:"),
    element("pre", "wire short", ...excerpt(decode(strip.refusal))),
    element("p", "hint", "Any other request for the stream gets all of it."),
  ];
  return [
    ...(strip.refusal ? refusal : []),
    element("p", "hint", wireCaption(cut, body, offset)),
    pre,
    pre.querySelector(".placeholder") && element("p", "hint", filled),
  ];
}
