"""A card's figures for MRCR: the scores, and each run's recovery of a baseline's."""

from collections.abc import Iterator, Sequence

from inspect_tasks.commands.formats.markdown import escaped, grid
from inspect_tasks.commands.formats.tables import Line, Shown, Table, without_empty_columns
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.mrcr.first_table import card_lines
from inspect_tasks.commands.report.mrcr.ranking import best_first_by_needles
from inspect_tasks.commands.report.mrcr.references import Reference
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.mrcr_data.bins import Cell
from inspect_tasks.results.contenders import Pair, compared, pairs_of
from inspect_tasks.results.recovery import interval_of_the_gap, recovery, recovery_interval

_KEY = (
    "MRCR asks for a copy of one of several look-alike replies, the needles, in a long conversation. Scores "
    "run from 0 to {top}, by the prompt's length in tokens, and brackets hold 95% confidence intervals."
)
_ABOUT_THE_AUC = "The AUC is the area under that curve."
_ABOUT_RECOVERY = "Recovery is a run's score as a percentage of that of {baseline}, on the same rows."


def blocks_of(
    reports: Sequence[MrcrReport], baseline: MrcrReport | None, references: Sequence[Reference], percent: bool
) -> Iterator[str]:
    """The key, the tables and the sentence on the losses, each as Markdown."""
    tables = []
    for needles, ordered in best_first_by_needles(reports).items():
        runs = sorted(ordered, key=lambda each: each is not baseline)
        tables.append(_headed(f"{needles} needles", card_lines(runs, needles, references)))
    others = [each for each in reports if each is not baseline and not each.run.stopped_early]
    key = [_KEY.format(top=100 if percent else 1)]
    key += [_ABOUT_THE_AUC] if any(name.startswith("AUC") for table in tables for name in table[0]) else []
    losses = []
    if baseline and others and not baseline.run.stopped_early:
        pairs = {each: compared(pairs_of(baseline.run.rows, each.run)) for each in others}
        key.append(_ABOUT_RECOVERY.format(baseline=baseline.name))
        lines = [_recovery_line(each, baseline, pairs[each], len(others)) for each in others]
        tables.append(_headed("recovery", lines))
        losses.append(escaped(_losses(pairs)))
    yield escaped(" ".join(key))
    yield from ("\n".join(grid(Table("", "", lines), percent)) for lines in tables)
    yield from losses


def _headed(heading: str, lines: Sequence[Line]) -> list[Line]:
    """Lines whose first column has this heading, which stands for a title."""
    renamed = [{heading if name == "run" else name: cell for name, cell in line.items()} for line in lines]
    return without_empty_columns(renamed)


def _recovery_line(report: MrcrReport, baseline: MrcrReport, pairs: Sequence[Pair], among: int) -> Line:
    """A run's recovery in each bin and overall. As in `compare`, each is over all needle counts."""

    def shown(cells: Sequence[Cell]) -> Shown:
        share = recovery([each for each in pairs if each.baseline.cell in cells])
        if share is None:
            return Shown(None)
        warnings = report.warnings_in(cells) + baseline.warnings_in(cells)
        return Shown(f"{share:.1%}", marks=report.letters(warnings))

    bins = sorted({cell.bin for cell in baseline.cells})
    line = {bin.label: shown([cell for cell in baseline.cells if cell.bin == bin]) for bin in bins}
    overall = shown(list(baseline.cells))
    if overall.value:
        bounds = recovery_interval(pairs, among)
        remark = f"[{100 * bounds.low:.1f}, {100 * bounds.high:.1f}]" if bounds else "(too few rows)"
        overall = overall._replace(remark=remark)
    return {"run": report.name, **line, "overall": overall}


def _losses(pairs: dict[MrcrReport, list[Pair]]) -> str:
    """A sentence on the significant losses. The tests of all rows, and those of all cells, share one risk."""
    cells = sorted({each.baseline.cell for own in pairs.values() for each in own})
    has_several_counts = len({cell.needles for cell in cells}) > 1
    found = []
    for report, own in pairs.items():
        harmed = []
        for cell in cells:
            rows = [each for each in own if each.baseline.cell == cell]
            if rows and interval_of_the_gap(rows, among=len(pairs) * len(cells)).high < 0:
                harmed.append(
                    cell.bin.label + (f" with {cell.needles} needles" if has_several_counts else "")
                )
        places = ["overall"] if own and interval_of_the_gap(own, among=len(pairs)).high < 0 else []
        places += [f"in {listing(harmed)}"] if harmed else []
        found += [f"{report.name} {' and '.join(places)}"] if places else []
    if not found:
        return "No loss is statistically significant, which does not show that there is none."
    return f"Statistically significant losses, allowing for the number of tests: {'; '.join(found)}."
