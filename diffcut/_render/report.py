"""From results to a document."""

from collections import Counter
from collections.abc import Sequence

from diffcut._core.result import Result
from diffcut._render import document as doc


def report(results: Sequence[Result], *, rerun_hint: bool = False) -> list[doc.Block]:
    blocks: list[doc.Block] = []
    for result in results:
        tally = Counter(
            row.change or (row.build.verdict if row.build else "") for row in result.rows
        )
        sentence = ", ".join(f"{number} {name}" for name, number in tally.items()) or "No cuts"
        blocks.append(doc.Headline((f"{sentence}.",), "plain", (doc.Code(result.package.name),)))
        blocks.append(doc.Alerts([(text,) for text in (*result.guard.waivers, *result.cautions)]))
        rows = [
            doc.TableRow(
                [
                    (row.id,),
                    (" → ".join(o.verdict for _, o in row.outcomes()),),
                    (row.change or "",),
                ]
            )
            for row in result.rows
        ]
        blocks.append(doc.Table([("cut",), ("verdicts",), ()], rows))
    return blocks
