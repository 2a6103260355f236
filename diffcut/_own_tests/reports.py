"""Reading what a test runner has written: JUnit's XML, or Jest's JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal
from xml.etree import ElementTree

from diffcut._judge.own_tests import Ran

CANCELLED = "cancelledByParent"
"""Node's word for a test that an earlier one has kept from running."""


def read_report(data: bytes) -> list[Ran]:
    """Nothing for a file that is no report."""
    try:
        if data.lstrip()[:1] == b"{":
            return [*_jest(json.loads(data.decode(errors="replace")))]
        # Runners copy a failure's colours into their XML, where they are illegal.
        return [*_junit(ElementTree.fromstring(re.sub(rb"[\0-\x08\x0b-\x1f]", b"", data)), ())]
    except (ElementTree.ParseError, ValueError, LookupError, TypeError, RecursionError):
        return []


def _jest(report: Any) -> Iterator[Ran]:
    for file in report["testResults"]:
        name, tests = str(file["name"]), file["assertionResults"]
        for test in tests:
            names = [*test.get("ancestorTitles", ()), test["title"]]
            texts = [*map(str, test.get("failureMessages") or [""])]
            seconds = float(test.get("duration") or 0) / 1000
            known = tuple(str(it) for it in names if it)
            yield Ran(name, known, _status(test["status"]), texts[0], "\n".join(texts), seconds)
        if file.get("status") == "failed" and all(it["status"] != "failed" for it in tests):
            yield Ran(name, (), "failed", text := str(file.get("message") or ""), text)


def _junit(element: ElementTree.Element, groups: tuple[str, ...]) -> Iterator[Ran]:
    for child in element:
        if child.tag == "testsuite":
            yield from _junit(child, (*groups, child.get("name", "")))
        elif child.tag == "testcase":
            # Node calls every class "test", and the others' suites only repeat their classes.
            kind = child.get("classname", "test")
            names = (*(groups if kind == "test" else [kind]), child.get("name", ""))
            failure = next((it for it in child if it.tag in ("failure", "error")), None)
            status = _status("passed" if child.find("skipped") is None else "skipped")
            ran = Ran("", tuple(filter(None, names)), status)
            if failure is not None and status != "skipped":
                texts = [failure.get("message", ""), failure.text or "", failure.get("type", "")]
                ran = ran._replace(
                    status="failed", message=texts[0] or texts[1], details="\n".join(texts)
                )
            yield ran._replace(seconds=float(child.get("time", "").replace(",", "") or 0))


def _status(word: object) -> Literal["passed", "failed", "skipped"]:
    return "passed" if word == "passed" else "failed" if word == "failed" else "skipped"
