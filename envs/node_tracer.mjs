// Reports the changed lines that a Node worker runs. README.md has the plan and the log.
//
// Each watched file is loaded with a call inserted at each of its marks. V8's own coverage would
// lose its counts at a kill, and takes a line for run although a call before it threw.
import { openSync, readFileSync, realpathSync, writeSync } from "node:fs";
import Module from "node:module";
import { pathToFileURL } from "node:url";

const plan = JSON.parse(readFileSync(process.env.DIFFCUT_TRACE, "utf8"));
const log = openSync(plan.log, "a");
const numbers = new Map(plan.files.map(([path], number) => [pathToFileURL(realpathSync(path)).href, number]));
// At once, so that a kill loses nothing.
const write = (line) => writeSync(log, `${line}\n`);

/** The text of a watched file, with its calls. */
function watched(url) {
  const number = numbers.get(url.replace(/[?#].*/, ""));
  if (number === undefined) return undefined;
  const [path, insertions] = plan.files[number];
  const text = readFileSync(path, "utf8");
  let [result, from] = ["", 0];
  for (const [at, before, mark, after] of insertions) {
    const call = mark === null ? "" : `globalThis.__diffcutPassed?.("${number} ${mark}")`;
    result += text.slice(from, at) + before + call + after;
    from = at;
  }
  write(`watching ${number}`);
  return result + text.slice(from);
}

function rewritten(url, loaded) {
  const source = loaded.format === "module" ? watched(url) : undefined;
  return source === undefined ? loaded : { ...loaded, source };
}

/** The hook for `Module.register`, which runs it on a thread of its own. */
export const load = async (url, context, next) => rewritten(url, await next(url, context));

function isUnderImport() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Object.assign(Error, { stackTraceLimit: Infinity, prepareStackTrace: (_, frames) => frames });
  const frames = new Error().stack;
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return frames.some((frame) => !frame.isAsync() && frame.getFileName()?.startsWith("node:internal/modules/"));
}

const [ran, imported] = [new Set(), new Set()];

function passed(mark) {
  if (ran.has(mark)) return;
  const [word, known] = passed.isLoading || isUnderImport() ? ["imported", imported] : ["ran", ran];
  if (!known.has(mark)) write(`${word} ${mark}`);
  known.add(mark);
}

if (!import.meta.url.endsWith("?hooks")) {
  Object.defineProperty(globalThis, "__diffcutPassed", { value: passed });
  const { _compile } = Module.prototype;
  Module.prototype._compile = function (text, path, ...rest) {
    return _compile.call(this, watched(pathToFileURL(path).href) ?? text, path, ...rest);
  };
  if (Module.registerHooks) Module.registerHooks({ load: (url, context, next) => rewritten(url, next(url, context)) });
  else if (Module.register) Module.register(`${import.meta.url}?hooks`);
  else write("lost"); // Node before 20.6.
}
