"""Counts how many edits to real SDKs `verify` gets right. docs/performance.md has the method.

python tests/benchmark/truth.py [NAME...]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import diffcut
from support.edits import EDITS, first_line, verify

READINGS = {
    (True, "regressed"): "harmful, and called a new problem",
    (True, "changed"): "harmful, and called a change",
    (True, "fixed"): "HARMFUL, AND CALLED A FIX",
    (True, "same"): "HARMFUL, AND READ AS HARMLESS",
    (False, "same"): "harmless, and not flagged",
}


def reading(name):
    edit = EDITS[name]
    try:
        result = verify(edit)
    except diffcut.DiffcutError as error:
        return "NO RESULT", error.message
    if result.outcome is None:
        return "NO RESULT", first_line(result)
    seen = result.outcome if result.conclusion.differs else "same"
    return READINGS.get(("harms" in edit, seen), "HARMLESS, AND FLAGGED"), first_line(result)


if __name__ == "__main__":
    patterns = sys.argv[1:] or ["*"]
    names = [name for name in EDITS if any(fnmatchcase(name, each) for each in patterns)]
    counts = Counter()
    with ProcessPoolExecutor(2) as pool:  # One run mostly waits for timeouts.
        for name, (words, line) in zip(names, pool.map(reading, names), strict=True):
            counts[words] += 1
            print(f"{name}: {words}\n    {line}", flush=True)
    print(*(f"\n{number:4} {words}" for words, number in sorted(counts.items())))
