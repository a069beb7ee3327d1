"""A report as people read it: what could mislead, the comparison, the differences, and then each run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from inspect_tasks.data.bins import BY_LABEL, bin_of
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import Cell, Comparison, MrcrRun, RetryRun, Run
from inspect_tasks.report.references import Reference
from inspect_tasks.report.render.cells import Line, Note, Section, Shown, Table
from inspect_tasks.report.render.tables import run_section

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_PAIRED = "On the rows that both scored; bold where the 95% interval excludes 0"
_UNADJUSTED = "The intervals are not adjusted for their number, so one in twenty excludes 0 by chance."

Marks = dict[str, str]
"""A letter for each kind of warning in the report."""


def overview(report: Report) -> list[Section]:
    runs = [run.fields for run in report.runs]
    marks = dict(
        zip(dict.fromkeys(w["kind"] for run in runs for w in run["warnings"]), _LETTERS, strict=False)
    )
    found = [Section("What could mislead", notes=_notes(runs, marks))] * bool(marks)
    for pool in report.pools():
        own = [run.fields for run in pool.values()]
        mrcr, retries = [r for r in own if r["task"] == "mrcr"], [r for r in own if r["task"] == "retry"]
        tables = _by_bin(mrcr, marks, report.references) if mrcr else [_by_attempt(retries, marks)]
        title, plot = ("MRCR", "score") if mrcr else ("Retry", "solved")
        tables = [table for table in tables if table.rows]
        found.append(Section(f"{title} on {own[0]['data']}", tables=tables, plots=[f"{plot}-{min(pool)}"]))
    if differences := _differences(report, marks):
        found.append(Section("Differences", {"note": _UNADJUSTED}, differences))
    for number, run in enumerate(runs, 1):
        plots = [f"{kind}-{number}" for kind in ("depth", "outcomes", "needles")]
        found.append(replace(run_section(run, for_people=True), plots=plots, folded=True))
    return found


def _notes(runs: Sequence[Run], marks: Marks) -> list[Note]:
    notes = []
    for kind, mark in marks.items():
        own = [(run, warning) for run in runs for warning in run["warnings"] if warning["kind"] == kind]
        where = "; ".join(
            f"{run['label']} ({w['rows']:,} {'row' if w['rows'] == 1 else 'rows'})" for run, w in own
        )
        notes.append(
            Note(mark, kind, where, " ".join(dict.fromkeys(warning["message"] for _, warning in own)))
        )
    return notes


def _by_bin(runs: Sequence[MrcrRun], marks: Marks, references: Sequence[Reference]) -> list[Table]:
    tables = []
    for needles in sorted({cell["needles"] for run in runs for cell in run["cells"]}):
        cells = [(run, {c["bin"]: c for c in run["cells"] if c["needles"] == needles}) for run in runs]
        cells = [(run, own) for run, own in cells if own]
        bins = sorted({bin for _, own in cells for bin in own}, key=BY_LABEL.__getitem__)
        shared = [bin for bin in bins if all(bin in own and own[bin]["scored"] for _, own in cells)]
        cells.sort(
            key=lambda pair: _rank(pair[0], needles, [pair[1][bin] for bin in shared], runs), reverse=True
        )
        lines = _strongest(
            [_mrcr_line(run, needles, own, bins, runs[0]["threshold"], marks) for run, own in cells]
        )
        for label, _, scores in (reference for reference in references if reference.needles == needles):
            published = {BY_LABEL[bin].edge: Shown(scores.get(bin)) for bin in bins}
            lines.append({**dict.fromkeys(lines[0], Shown(None)), "run": f"{label} (published)", **published})
        dealt = "Dealt rows, so not official" if runs[0]["deal"] is not None else "Official score"
        title = f"{needles} needles. {dealt}, by length up to, with 95% intervals; best run first"
        tables.append(Table("overview", title, _without_empty_columns(lines)))
    return tables


def _rank(run: MrcrRun, needles: int, shared: Sequence[Cell], runs: Sequence[MrcrRun]) -> tuple[float, float]:
    """By the longest AUC that every run has, else by effective length and the mean of the bins they share."""
    for edge in ("1m", "128k"):
        if all(edge in other["auc"].get(str(needles), {}) for other in runs):
            return run["auc"][str(needles)][edge], 0
    mean = fmean(cell["mean"] or 0 for cell in shared) if shared else 0
    return (run["effective_context"][str(needles)], mean) if any(r["search"] for r in runs) else (mean, 0)


def _mrcr_line(
    run: MrcrRun, needles: int, cells: dict[str, Cell], bins: list[str], threshold: float, marks: Marks
) -> Line:
    def marked(up_to: int) -> str:
        within = [cell for bin, cell in cells.items() if BY_LABEL[bin].high <= up_to]
        return _letters((kind for cell in within for kind in cell["warnings"]), marks)

    areas, tokens = run["auc"][str(needles)], run["effective_context"][str(needles)]
    length = "≥" * (not run["effective_context_exact"][str(needles)]) + (
        bin_of(tokens).edge if tokens else "0"
    )
    return {
        "run": run["label"],
        **{
            f"AUC {edge}": Shown(areas[edge], marks=marked(high)) if edge in areas else Shown(None)
            for edge, high in (("128k", 2**17), ("1m", 2**20))
        },
        f"effective@{threshold:g}": Shown(
            length + f" at {run['threshold']:g}" * (run["threshold"] != threshold),
            marks=marked(max(2 * tokens, BY_LABEL[bins[0]].high)),
        ),
        **{BY_LABEL[bin].edge: _cell(cells.get(bin), marks) for bin in bins},
        "cost": _dollars(run["cost"]),
    }


def _cell(cell: Cell | None, marks: Marks) -> Shown:
    return (
        Shown(cell["mean"], cell["low"], cell["high"], _letters(cell["warnings"], marks))
        if cell
        else Shown(None)
    )


def _by_attempt(runs: Sequence[RetryRun], marks: Marks) -> Table:
    numbers = range(1, max(len(run["attempts"]) for run in runs) + 1)
    lines: list[Line] = []
    for run in runs:
        own = _letters((warning["kind"] for warning in run["warnings"]), marks)
        solved = {
            each["attempt"]: Shown(each["mean"], each["low"], each["high"], own) for each in run["attempts"]
        }
        spent = run["attempts"][-1]["spent"] if run["attempts"] else None
        lines.append(
            {
                "run": run["label"],
                **{f"solved@{k}": solved.get(k, Shown(None)) for k in numbers},
                "reward": Shown(run["mean"], run["low"], run["high"], own),
                "tokens a sample": Shown(None if spent is None else f"{spent:,.0f}"),
                "cost": _dollars(run["cost"]),
            }
        )
    title = "Share solved after each attempt, and reward, with 95% intervals"
    return Table("overview", title, _without_empty_columns(_strongest(lines)))


def _differences(report: Report, marks: Marks) -> list[Table]:
    """Each run against the first that it can be compared with. The JSON and the CSV have every pair."""
    runs = {run.fields["label"]: run.fields for run in report.runs}
    alike = [pair for pair in report.comparisons if not _crosses_a_deal(runs[pair["a"]], runs[pair["b"]])]
    first = {pair["b"]: pair["a"] for pair in reversed(alike)}
    groups: defaultdict[tuple[str, str], defaultdict[str, dict[str, Shown]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for pair in report.comparisons:
        if pair["a"] == first.get(pair["b"]) or _crosses_a_deal(runs[pair["a"]], runs[pair["b"]]):
            topic, column = _place(pair)
            clear = not pair["low"] <= 0 <= pair["high"]
            kinds = [kind for label in (pair["a"], pair["b"]) for kind in _warned(runs[label], pair)]
            shown = Shown(
                0 - pair["difference"],
                -pair["high"],
                -pair["low"],
                _letters(kinds, marks),
                clear,
                signed=True,
            )
            groups[pair["a"], topic][pair["b"]][column] = shown
    tables = []
    for (base, topic), rows in groups.items():
        columns = dict.fromkeys(
            column for own in sorted(rows.values(), key=len, reverse=True) for column in own
        )
        lines = [{"run": label, **dict.fromkeys(columns, Shown(None)), **own} for label, own in rows.items()]
        title = f"Each run minus run {base}{topic}. {_PAIRED}"
        tables.append(Table("differences", title, lines))
    return tables


def _crosses_a_deal(a: Run, b: Run) -> bool:
    return a["task"] == "mrcr" and b["task"] == "mrcr" and a["deal"] != b["deal"]


def _warned(run: Run, pair: Comparison) -> list[str]:
    """The kinds of a run's warnings that touch the rows of a difference."""
    if run["task"] == "retry":
        return [warning["kind"] for warning in run["warnings"]]
    cells = (
        c
        for c in run["cells"]
        if (pair.get("needles", c["needles"]), pair.get("bin", c["bin"])) == (c["needles"], c["bin"])
    )
    return [kind for cell in cells for kind in cell["warnings"]]


def _place(pair: Comparison) -> tuple[str, str]:
    """The table and the column of a difference."""
    if "tokens" in pair:
        return ", at equal tokens a sample", f"{pair['tokens']:,}"
    topic = f", {pair['needles']} needles" if "needles" in pair else ""
    if "bin" in pair:
        return topic, BY_LABEL[pair["bin"]].edge
    return topic, "all" if pair["measure"].startswith("ratio") else pair["measure"].partition(",")[0]


def _letters(kinds: Iterable[str], marks: Marks) -> str:
    return "".join(sorted({marks[kind] for kind in kinds}))


def _dollars(cost: float | None) -> Shown:
    return Shown(None if cost is None else f"${cost:,.2f}")


def _strongest(lines: Sequence[Line]) -> list[Line]:
    """With each column's highest score in bold, where runs differ."""
    found = [dict(line) for line in lines]
    for column in found[0]:
        cells = [cell if isinstance(cell := line[column], Shown) else Shown(None) for line in found]
        scores = {cell.value for cell in cells if isinstance(cell.value, float)}
        for line, cell in zip(found, cells, strict=True):
            if len(scores) > 1 and cell.value == max(scores):
                line[column] = cell._replace(strong=True)
    return list(found)


def _without_empty_columns(lines: Sequence[Line]) -> list[Line]:
    used = [column for column in lines[0] if any(line[column] != Shown(None) for line in lines)]
    return [{column: line[column] for column in used} for line in lines]
