"""MRCR runs on the same data, side by side and best first: their tables and their curves."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from inspect_tasks.commands.formats.tables import (
    Line,
    Plot,
    Section,
    Shown,
    Table,
    as_shown,
    dollars_text,
    rough,
    with_interval,
    without_empty_columns,
)
from inspect_tasks.commands.report.mrcr.charts import draw_scores
from inspect_tasks.commands.report.mrcr.figures import MrcrReport, auc_bins, with_published_questions
from inspect_tasks.commands.report.mrcr.losses import lost_by_outcome, outcomes_key
from inspect_tasks.commands.report.mrcr.official import score_name
from inspect_tasks.commands.report.mrcr.ranking import best_first_by_needles, ranked_groups, whole_runs
from inspect_tasks.commands.report.mrcr.references import Reference
from inspect_tasks.commands.report.run_report import about_epochs, if_few
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.mrcr_rows import MrcrRow
from inspect_tasks.logs.statuses import STATUSES
from inspect_tasks.mrcr_data.bins import TO_128K, Bin, Cell
from inspect_tasks.mrcr_stopping.effective_length import sureness
from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.stats.scores import Bounds


def curves_of(reports: Sequence[MrcrReport], references: Sequence[Reference]) -> list[Plot]:
    """The plot of score against length, if any run has a score."""
    curves = with_published_questions([each for each in reports if each.scored])
    if not curves:
        return []
    draw = partial(draw_scores, reports=curves, references=references)
    sources = [each.under_a_plot() for each in curves]
    return [Plot(f"score-{reports[0].number}", "MRCR score against context length", sources, draw)]


def side_by_side(reports: Sequence[MrcrReport], references: Sequence[Reference]) -> Section:
    tables = []
    for needles, ordered in best_first_by_needles(reports).items():
        tables += _by_bin(ordered, needles, [each for each in references if each.needles == needles])
        tables.append(_losses(ordered, needles))
        tables.append(_speed(ordered, needles))
    return Section(f"MRCR on {reports[0].run.data}", tables=tables, plots=curves_of(reports, references))


def _by_bin(reports: Sequence[MrcrReport], needles: int, references: Sequence[Reference]) -> list[Table]:
    """A line for each run. Published figures follow if a run is official, and else get their own table."""
    sources = [each.under_a_table() for each in reports]
    order = _about_the_order(reports, needles)
    has_a_mean = any(not set(TO_128K) <= set(each.bins(needles)) for each in reports)
    reports = [each for each in with_published_questions(reports) if each.bins(needles)]
    most_rows = _most_rows(reports, needles)
    lines = [_line(each, needles, most_rows, reports[0].threshold, has_a_mean) for each in reports]
    reasons = [tuple(each.unofficial) for each in reports]
    if len(set(reasons)) > 1:
        for line, own in zip(lines, reasons, strict=True):
            # The title has the reasons that all runs share.
            further = listing(reason for reason in own if not all(reason in each for each in reasons))
            line["official"] = f"no: {further}".removesuffix(": ") if own else "yes"
    published = [_published_line(each, most_rows) for each in references]
    if not all(reasons):
        lines += [dict.fromkeys(lines[0], Shown(None)) | line for line in published]
        published = []
    title = f"{score_name(reasons)} with {needles} needles, by the prompt's length in tokens"
    apart = f"Published figures with {needles} needles. No run above is official, so none is comparable"
    shown = without_empty_columns(lines)
    key = [*_terms(reports, needles, shown), *order, *about_epochs(reports), *_background(reports)]
    return [Table("overview", title, shown, sources, key), Table("published", apart, published)]


def card_lines(reports: Sequence[MrcrReport], needles: int, references: Sequence[Reference]) -> list[Line]:
    """Each run's bins, mean and AUCs. Only the last two have intervals."""
    most_rows = _most_rows(reports, needles)
    lines = [_line(each, needles, most_rows, each.threshold, True) for each in reports]
    if not all(each.unofficial for each in reports):
        lines += [_published_line(each, most_rows) for each in references if each.needles == needles]
    totals = ["mean", *(name for name in lines[0] if name.startswith("AUC"))]
    return [
        {"run": line["run"]}
        | {bin.label: as_shown(line[bin.label])._replace(low=None, high=None) for bin in most_rows}
        | {name: line.get(name, Shown(None)) for name in totals}
        for line in lines
    ]


def _most_rows(reports: Sequence[MrcrReport], needles: int) -> dict[Bin, int]:
    """A table's bins in order, each with the most rows that any run has there."""
    bins = sorted({bin for each in reports for bin in each.bins(needles)})
    return {bin: max(_rows_in_means(each, needles, [bin]) for each in reports) for bin in bins}


def _published_line(reference: Reference, bins: Iterable[Bin]) -> dict[str, object]:
    scores = {bin.label: Shown(reference.scores.get(bin)) for bin in bins}
    return {"run": f"{reference.label} (published)", **scores}


def _terms(reports: Sequence[MrcrReport], needles: int, lines: Sequence[Line]) -> Iterator[str]:
    """Two sentences that explain what a table shows."""
    sentence = "Brackets hold 95% confidence intervals"
    if any(isinstance(as_shown(cell).value, Bounds) for line in lines for cell in line.values()):
        sentence += (
            ", and a range with a dash is the mean if all rows with no reliable score got 0, or all got 1"
        )
    yield f"{sentence}."
    sentence = "The usable length is the longest up to which every bin reaches the threshold"
    if any("128k" in each.areas(needles) for each in reports):
        sentence += ", and an AUC (area under the curve) is the mean of the bins, weighted by their width"
    yield f"{sentence}."


def _background(reports: Sequence[MrcrReport]) -> Iterator[str]:
    if any(each.run.search for each in reports):
        yield "A search runs only the rows that it needs, at a 5% risk of another length than a full run's."
    yield "A length's brackets hold the shortest and the longest that the noise allows."
    yield "The model must copy one of several look-alike replies, the needles."
    yield "A score is official if it was measured on a publisher's data, by their rules."


def _about_the_order(reports: Sequence[MrcrReport], needles: int) -> list[str]:
    """A sentence that says by what a table's runs are ordered, if it has several."""
    groups = ranked_groups(whole_runs(reports, needles), needles)
    if len(reports) < 2 or not groups:
        return []
    measure = f"AUC {groups[0].auc}" if groups[0].auc else "mean"
    sentence = f"The runs are ordered by their {measure}, best first"
    if len(groups[0].reports) < len(reports):
        sentence += ", and those with other length bins or only some of the rows come after the rest"
    return [f"{sentence}."]


def _line(
    report: MrcrReport, needles: int, most_rows: dict[Bin, int], threshold: float, has_a_mean: bool
) -> dict[str, object]:
    """A run's AUCs, its mean if the table has that column, its usable length and its score in each bin."""
    run = report.run
    own = report.bins(needles)

    letters_of = partial(report.letters_in, needles)

    def if_it_has_few(bins: Sequence[Bin]) -> str:
        return if_few(_rows_in_means(report, needles, bins), most=sum(most_rows[bin] for bin in bins))

    def remark_on(bins: Sequence[Bin]) -> str:
        return report.if_limited_with(needles) or if_it_has_few(bins)

    line: dict[str, object] = {"run": report.name}
    areas = report.areas(needles)
    for edge, bins in auc_bins(most_rows, shortest=TO_128K[-1]).items():
        line[f"AUC {edge}"] = Shown(None)
        if edge in areas:
            line[f"AUC {edge}"] = with_interval(areas[edge], letters_of(bins), remark_on(bins))
    if has_a_mean:
        line["mean"] = Shown(None)
        if not run.stopped_early:
            line["mean"] = with_interval(report.mean_with(needles), letters_of(own), remark_on(list(own)))

    effective = report.effective[needles]
    own_threshold = "" if report.threshold == threshold else f" at {report.threshold:g}"
    line[f"usable length (score ≥ {threshold:g})"] = Shown(
        effective.length.as_text() + own_threshold,
        marks=report.letters_of_its_length(needles),
        remark=sureness(effective),
    )
    line |= {bin.label: Shown(None) for bin in most_rows}
    for bin, summary in own.items():
        cell = Cell(needles, bin)
        remark = _if_none_is_graded(run.cells[cell]) or if_it_has_few([bin])
        figure = with_interval(summary.estimate, letters_of([bin]), remark)
        line[bin.label] = figure._replace(anchor=report.misses_anchor(cell) if report.is_low(summary) else "")
    cost = report.cost_with(needles)
    return line | {"cost": Shown(None if cost is None else dollars_text(cost))}


def _losses(reports: Sequence[MrcrReport], needles: int) -> Table:
    """A line for each run that has a mean, with what each outcome cost it."""
    lines: list[Line] = []
    for each in with_published_questions(reports):
        lost = lost_by_outcome(each.run, each.rows_with(needles))
        if lost and any(lost.values()):
            total = Shown(sum(lost.values()), marks=each.letters_in(needles, each.bins(needles)))
            by_outcome = {kind.value: Shown(lost[kind] or None) for kind in Outcome}
            lines.append({"run": each.name, "lost": total, **by_outcome})
    shown = without_empty_columns(lines)
    title = f"Where the points went with {needles} needles: what each kind of miss took from the mean"
    return Table("lost", title, shown, notes=outcomes_key(shown[0]) if shown else [])


def _speed(reports: Sequence[MrcrReport], needles: int) -> Table:
    """A line for each run that was timed, with its median seconds in each bin."""
    bins = sorted({bin for each in reports for bin in each.bins(needles)})
    lines: list[dict[str, object]] = []
    for each in reports:
        run = each.run
        seconds = {bin.label: rough(run.seconds(run.cells.get(Cell(needles, bin), []))) for bin in bins}
        if any(seconds.values()):
            lines.append({"run": each.name, **seconds, "connections": run.connections})
    title = f"Median seconds for an answer with {needles} needles, by the prompt's length in tokens"
    if len({line["connections"] for line in lines}) > 1:
        title += ". The runs had different numbers of connections, and a request takes longer beside others"
    return Table("seconds", title, lines)


def _rows_in_means(report: MrcrReport, needles: int, bins: Sequence[Bin]) -> int:
    """How many of its source's own rows a run's means in some bins are about, without further questions."""
    run = (report.published or report).run
    return sum(len(run.in_means(run.cells.get(Cell(needles, bin), []))) for bin in bins)


def _if_none_is_graded(rows: Sequence[MrcrRow]) -> str:
    """A remark such as `all refused`, if no epoch of these rows is graded."""
    statuses = {row.status for row in rows} | {epoch.status for row in rows for epoch in row.epochs}
    return "" if "graded" in statuses else f"all {' or '.join(sorted(statuses, key=STATUSES.index))}"
