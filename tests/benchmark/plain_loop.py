"""What people write today: PROBE CUTS. Runs a Python probe on each URL in turn, in one process."""

import json
import runpy
import sys
import types
from pathlib import Path

sys.modules["diffcut"] = types.SimpleNamespace(Cut=None)
replay = runpy.run_path(sys.argv[1])["replay"]
for url in json.loads(Path(sys.argv[2]).read_text()):
    seen = {"delivered": []}
    cut = types.SimpleNamespace(
        url=url,
        timeout=2,
        aborted=False,
        deliver=seen["delivered"].append,
        content=lambda value, seen=seen: seen.update(content=value),
        result=lambda value, seen=seen: seen.update(result=value),
        note=lambda name, value: None,
    )
    try:
        seen["settled"] = replay(cut)
    except Exception as error:
        seen["error"] = type(error).__name__
    print(json.dumps(seen, default=lambda it: getattr(it, "model_dump", it.__repr__)()))
