"""A run's details as people read them: the CSV's tables in plainer words, and its worst misses."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspect_tasks.commands.formats.tables import (
    Line,
    Linked,
    Section,
    Shown,
    Table,
    picked,
    with_interval,
    without_empty_columns,
)
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.first_table import numbers_to_show
from inspect_tasks.commands.report.rows import rows_of, worst_epoch
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.stats.intervals import Estimate

_ONLY_IN_THE_CSV = ("effective_context", "gain")
_HEADINGS = {
    "lenient": "lenient score",
    "scored": "rows with a score",
    "selected": "rows selected",
    "ordinal": "position asked for",
    "seconds": "median seconds",
    "output_tokens": "median output tokens",
    "at_the_limit": "rows at the output limit",
    "lost": "score lost",
    "spent": "mean tokens so far",
    "dollars": "mean dollars so far",
    "made": "samples attempted",
    "feedback_tokens": "tokens of checks and critics",
    "elimination": "guessing, no repeats",
    "guessing": "guessing, with repeats",
}
_MISSES_SHOWN = 10
_MISSES_OF_A_LOW_BIN = 2
_ANSWER_CHARS = 100


def for_people(details: Section, report: MrcrReport | RetryReport) -> Section:
    """A run's details, without what the first table has or what never occurred."""

    def marks_of(row: Line) -> str:
        return report.letters(str(row["warnings"]).split() if "warnings" in row else None)

    tables = []
    for table in details.tables:
        rows = [row for row in table.rows if table.name not in ("outcomes", "stops") or row["count"]]
        if isinstance(report, RetryReport):
            rows = [row for row in rows if row.get("attempt", 1) in numbers_to_show([report])]
        if rows and table.name not in _ONLY_IN_THE_CSV:
            tables.append(
                table._replace(rows=without_empty_columns([_readable(row, marks_of(row)) for row in rows]))
            )
    return replace(details, tables=tables)


def _readable(row: Mapping[str, Any], marks: str) -> Line:
    """A line in which each mean has its interval and its marks with it, and each column a plain name."""
    beside = Estimate._fields[1:]
    line = {}
    for name, value in row.items():
        if name in ("mean", "reward", "solved") or (name.startswith("auc_") and not name.endswith(beside)):
            prefix = f"{name}_" if name.startswith("auc_") else ""
            fields: Any = [value, *(row[prefix + each] for each in beside)]
            value = with_interval(
                Estimate(*fields), marks if any(each is not None for each in fields) else ""
            )
        elif name in ("lenient", "share", "lost") and value is not None:
            value = Shown(value, marks=marks)
        # The statuses say more exactly which rows were scored.
        is_needless = name == "warnings" or (name == "scored" and "graded" in row)
        if not is_needless and not name.endswith(beside):
            heading = name.replace("auc_", "AUC ").replace("_", " ")
            line[_HEADINGS.get(name, heading)] = Shown(None) if value is None else value
    return line


def misses_of(report: MrcrReport | RetryReport) -> list[Table]:
    """A table of some rows that scored least, if any missed, with how to open them in the viewer."""
    folder = shlex.quote(os.path.split(report.run.parts[-1].path)[0] or ".")
    logs = listing(part.name for part in report.run.parts)
    how = f"To read one, run: inspect view --log-dir {folder}. Open {logs}, and choose the id under Samples."
    rows = sorted(rows_of(report), key=lambda row: row["score"] or 0)
    if isinstance(report, MrcrReport):
        title = f"The worst misses of {report.name}, by outcome and by low length bin"
        lines = _of_mrcr(report, rows)
    else:
        title, lines = f"Some samples that {report.name} did not solve", _of_a_retry(report, rows)
    return [Table("misses", title, lines, notes=[how])] if lines else []


def _of_mrcr(report: MrcrReport, worst_first: list[dict[str, Any]]) -> list[Line]:
    """The worst misses of each low cell and of each outcome, and then the worst others, ordered by cell."""
    cells = {(cell.needles, cell.bin.label): cell for cell in report.cells}
    low = {
        (cell.needles, cell.bin.label)
        for each in (report, report.published or report)
        for cell, summary in each.cells.items()
        if each.is_low(summary)
    }
    misses = [row for row in worst_first if row["score"] != 1 or row["standing"] != "graded"]
    seen: Counter[object] = Counter()
    chosen = []
    for row in misses:
        cell = row["needles"], row["bin"]
        if not seen[row["outcome"]] or (cell in low and seen[cell] < _MISSES_OF_A_LOW_BIN):
            seen.update([cell, row["outcome"]])
            chosen.append(row)
    chosen += [row for row in misses if row not in chosen][: max(_MISSES_SHOWN - len(chosen), 0)]
    lines: list[Line] = []
    for key, own_cell in cells.items():
        for number, row in enumerate(row for row in chosen if (row["needles"], row["bin"]) == key):
            id = Linked(row["id"])
            id.place = "" if number else report.misses_anchor(own_cell)
            lines.append({"id": id, **picked(row, "bin", "score", "outcome", "explanation")})
    return lines


def _of_a_retry(report: RetryReport, worst_first: list[dict[str, Any]]) -> list[Line]:
    """The unsolved samples with the least reward. MRCR's have an explanation in place of the answer."""
    unsolved = defaultdict(list)
    for sample, history in report.run.retried:
        if not history.solved(len(report.numbers)):
            unsolved[sample.id].append(sample)
    lines: list[Line] = []
    for row in [row for row in worst_first if row["id"] in unsolved][:_MISSES_SHOWN]:
        sample = worst_epoch(unsolved[row["id"]])
        answer = sample.history.attempts[-1].answer if sample.history else ""
        line = {"id": row["id"], "reward": row["score"], "explanation": row["explanation"]}
        texts = {"last answer": answer, "target": str(sample.summary.target)}
        lines.append(
            line if sample.is_mrcr else line | {name: text[:_ANSWER_CHARS] for name, text in texts.items()}
        )
    return lines
