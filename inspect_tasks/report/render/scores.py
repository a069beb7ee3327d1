"""The first table of MRCR runs on the same data, for one needle count."""

from collections.abc import Sequence
from dataclasses import replace

from inspect_tasks.core.arguments import listing
from inspect_tasks.data.bins import BY_LABEL
from inspect_tasks.report.figures import Cell
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.references import Reference
from inspect_tasks.report.render.cells import Line, Shown, Table
from inspect_tasks.report.render.footnotes import Marks, letters
from inspect_tasks.report.render.lengths import length_text, sureness
from inspect_tasks.report.render.lines import (
    about_epochs,
    dollars,
    if_few,
    source_of,
    with_interval,
    without_empty_columns,
)
from inspect_tasks.report.runs import bins_in_order, cells_by_bin

_AUC_EDGES = {"128k": 2**17, "1m": 2**20}


def by_bin(
    runs: Sequence[MrcrReport], needles: int, marks: Marks, references: Sequence[Reference]
) -> list[Table]:
    """A line for each run. Published figures follow if a run is official, and else get their own table."""
    sources = [source_of(run.fields) for run in runs]
    runs = [run for run in with_published_questions(runs) if cells_by_bin(run.fields, needles)]
    most_rows: dict[str, int] = {}
    for run in runs:
        for bin, cell in cells_by_bin(run.fields, needles).items():
            most_rows[bin] = max(most_rows.get(bin, 0), cell["scored"])
    bins = bins_in_order(most_rows)
    threshold = runs[0].effective[needles].threshold
    lines = [_line(run, needles, {bin: most_rows[bin] for bin in bins}, threshold, marks) for run in runs]
    if len({tuple(run.unofficial) for run in runs}) > 1:
        lines = [{**line, "official": _is_official(run)} for run, line in zip(runs, lines, strict=True)]
    published = [_published_line(each, bins) for each in references if each.needles == needles]
    title = f"{needles} needles. {score_name(runs)}, by length up to, with 95% intervals; best run first"
    title += about_epochs([run.fields for run in runs])
    if any(run.fields["official"] for run in runs):
        blanks = dict.fromkeys(lines[0], Shown(None))
        lines += [{**blanks, **line} for line in published]
        published = []
    apart = (
        f"{needles} needles. Published figures, which no run above can be compared with, as none is official"
    )
    return [
        Table("overview", title, without_empty_columns(lines), sources),
        Table("published", apart, published),
    ]


def with_published_questions(runs: Sequence[MrcrReport]) -> list[MrcrReport]:
    """The runs, and after each under `every_needle` the part of it that a plain run would have been."""
    shown = []
    for run in runs:
        shown.append(run)
        if run.published:
            label = f"{run.fields['label']}: published questions"
            shown.append(replace(run.published, fields=run.published.fields | {"label": label, "cost": None}))
    return shown


def score_name(runs: Sequence[MrcrReport]) -> str:
    """What the scores of these runs are."""
    if not any(run.unofficial for run in runs):
        return "Official score"
    if not all(run.unofficial for run in runs):
        return "Score (official only where marked)"
    shared = [reason for reason in runs[0].unofficial if all(reason in run.unofficial for run in runs)]
    return f"Score (not official: {listing(shared)})" if shared else "Score (not official)"


def _is_official(run: MrcrReport) -> str:
    return f"no: {listing(run.unofficial)}" if run.unofficial else "yes"


def _line(run: MrcrReport, needles: int, most_rows: dict[str, int], threshold: float, marks: Marks) -> Line:
    """A run's AUCs, effective length, score in each bin, and cost.

    `most_rows` holds the table's bins in order, each with the most rows that any run has scored there.
    """
    cells = cells_by_bin(run.fields, needles)

    def up_to(tokens: int) -> list[str]:
        return [bin for bin in cells if BY_LABEL[bin].high <= tokens]

    def letters_of(bins: Sequence[str]) -> str:
        return letters((kind for bin in bins for kind in cells[bin]["warnings"]), marks)

    def remark_on(bins: Sequence[str]) -> str:
        return if_few(sum(cells[bin]["scored"] for bin in bins), most=sum(most_rows[bin] for bin in bins))

    line: dict[str, object] = {"run": run.fields["label"]}
    areas = run.fields["auc"][str(needles)]
    for edge, tokens in _AUC_EDGES.items():
        line[f"AUC {edge}"] = Shown(None)
        if edge in areas:
            line[f"AUC {edge}"] = Shown(
                areas[edge], marks=letters_of(up_to(tokens)), remark=remark_on(up_to(tokens))
            )

    effective = run.effective[needles]
    next_bin = effective.length.next_bin
    # The effective length rests on the bins that passed, and on the next one.
    grounds = up_to(next_bin.high) if next_bin else list(cells)
    own_threshold = "" if effective.threshold == threshold else f" at {effective.threshold:g}"
    line[f"effective@{threshold:g}"] = Shown(
        length_text(effective.length) + own_threshold, marks=letters_of(grounds), remark=sureness(effective)
    )
    for bin in most_rows:
        line[BY_LABEL[bin].edge] = Shown(None)
        if bin in cells:
            remark = _if_no_row_is_graded(cells[bin]) or remark_on([bin])
            line[BY_LABEL[bin].edge] = with_interval(cells[bin], letters_of([bin]), remark)
    line["cost"] = dollars(run.fields["cost"])
    return line


def _if_no_row_is_graded(cell: Cell) -> str:
    """A remark such as `all refused`."""
    if cell["standings"]["graded"]:
        return ""
    occurring = [standing for standing, rows in cell["standings"].items() if rows]
    return f"all {' or '.join(occurring)}"


def _published_line(reference: Reference, bins: Sequence[str]) -> Line:
    scores = {BY_LABEL[bin].edge: Shown(reference.scores.get(bin)) for bin in bins}
    return {"run": f"{reference.label} (published)", **scores}
