"""Retries on the same data, side by side: their table and their curves."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from inspect_tasks.commands.formats.tables import (
    Line,
    Linked,
    Plot,
    Section,
    Shown,
    Table,
    dollars_text,
    signed,
    with_interval,
    without_empty_columns,
)
from inspect_tasks.commands.report.differences import Comparison
from inspect_tasks.commands.report.retry.alone import against_a_single_attempt
from inspect_tasks.commands.report.retry.charts import draw_dollars, draw_solved
from inspect_tasks.commands.report.retry.figures import RetryReport, gain, surely_solved
from inspect_tasks.commands.report.retry.methods import NAMES, Method, least_cost
from inspect_tasks.commands.report.run_report import RunReport, about_epochs, has_few, if_few
from inspect_tasks.stats.intervals import estimate
from inspect_tasks.stats.scores import Curve, mean_of

_MOST_COLUMNS = 6


def side_by_side(
    reports: Sequence[RetryReport], comparisons: Sequence[Comparison], baseline: RunReport | None
) -> Section:
    notes = [
        f"No majority vote is shown for {each.name}. {each.why_no_majority}"
        for each in reports
        if each.why_no_majority
    ]
    # A run of draws has a method for each way of stopping.
    loops = [each for each in reports if not each.is_single and not each.draws]
    if baseline not in reports and len(stopped_alike(loops, None)) > 1:
        notes.append(
            "What stops a loop, such as the ground truth, can give it an advantage. So differences are "
            "tested only between runs that stop in the same way. To test all against one, pass "
            "--baseline RUN."
        )
    scored = [each for each in reports if each.scored]
    plotted = [
        ("dollars", "Share solved, by dollars", draw_dollars, [each for each in scored if each.loop.dollars]),
        ("solved", "Share solved, by attempts and by tokens", draw_solved, scored),
    ]
    plots = [
        Plot(
            name=f"{name}-{reports[0].number}",
            title=title,
            sources=[each.under_a_plot() for each in own],
            draw=partial(draw, reports=own),
        )
        for name, title, draw, own in plotted
        if own
    ]
    ordered = most_solved_first(reports)
    tables = [_by_attempt(ordered), *against_a_single_attempt(ordered, comparisons)]
    return Section(f"Retry on {reports[0].run.data}", tables=tables, notes=notes, plots=plots)


def most_solved_first(reports: Sequence[RetryReport]) -> list[RetryReport]:
    """Retries by the share that is surely solved at their end: whole ones, and then those with few rows."""
    most = max(each.selected for each in reports)

    def rank(report: RetryReport) -> tuple[bool, float]:
        return not has_few(report.selected, most), surely_solved(report.lead[1])

    return sorted(reports, key=rank, reverse=True)


def stopped_alike(reports: Sequence[RetryReport], baseline: RunReport | None) -> list[list[RetryReport]]:
    """The runs in groups that were stopped alike, or in one if the user named one of them as the baseline."""
    if baseline in reports:
        return [list(reports)]
    groups = defaultdict(list)
    for report in reports:
        groups[None if report.is_single else report.stopped_by].append(report)
    return list(groups.values())


def _by_attempt(reports: Sequence[RetryReport]) -> Table:
    """A line for each retry, or for one that holds independent draws a line for each way to choose."""
    columns = ["run", *(f"solved@{k}" for k in numbers_to_show(reports))]
    columns += [
        "gain",
        "stopped by",
        "false accepts",
        "by chance",
        "reward",
        "dollars per sample",
        "tokens per sample",
        "cost",
    ]
    have_prices = all(each.loop.dollars for each in reports)
    if have_prices and len({model for each in reports for model in each.run.models}) > 1:
        # Tokens of different models are not alike.
        columns.remove("tokens per sample")
    most_rows = max(each.scored for each in reports)
    lines = [
        {column: line.get(column, Shown(None)) for column in columns}
        for each in reports
        for line in _lines(each, most_rows)
    ]
    shown = without_empty_columns(lines)
    key = [*_terms(reports, shown[0]), *about_epochs(reports)]
    sources = [each.under_a_table() for each in reports]
    return Table("overview", "Share of the samples solved after each attempt", shown, sources, key)


def numbers_to_show(reports: Sequence[RetryReport]) -> list[int]:
    """The attempts that get a column: all of a few, or else the powers of two and each run's last."""
    lasts = {len(each.numbers) for each in reports}
    numbers = range(1, max(lasts) + 1)
    return [k for k in numbers if len(numbers) <= _MOST_COLUMNS or k.bit_count() == 1 or k in lasts]


def _terms(reports: Sequence[RetryReport], columns: Line) -> Iterator[str]:
    """The sentences that explain what the table shows, with those that guard against a misreading first."""
    loops = [each for each in reports if not each.is_single]
    yield (
        "solved@k is the share of samples whose latest answer after k attempts is right, with its 95% "
        "confidence interval."
    )
    if any(each.stopped_by == "answer key" for each in loops):
        yield (
            "A loop that is stopped by the ground truth (an oracle) knows which answers are right, as a real "
            "user would not, and so gains by luck too."
        )
    if any(each.draws for each in reports):
        yield (
            "A line that names a method gives its mean over all sets of k draws, and pass@k is an upper "
            "bound that needs the ground truth."
        )
    if "by chance" in columns:
        yield "By chance is what guessing would solve in the end; with feedback it repeats no guess."
    if "reward" in columns:
        yield (
            "The reward is the last answer's score, with any partial credit, times the penalty for each "
            "further attempt (1 is no penalty)."
        )
    if "gain" in columns:
        yield "The gain is the last share minus the first."
    if len(reports) > 1:
        yield "The runs are ordered by the share solved in the end, best first."
    if not all(each.is_resample for each in loops):
        yield "With feedback, the model sees its earlier attempts and a message about each."
    if any(each.is_resample for each in loops):
        yield "With resample, each attempt starts afresh."
    if any(each.stopped_by == "nothing" for each in loops):
        yield "A loop that is stopped by nothing makes every attempt."
    if any("best_of" in each.methods for each in reports):
        yield "Best of k, the weighted vote and until accepted go by the verifier, and pay for it."


def _lines(report: RetryReport, most_rows: int) -> list[Line]:
    own_marks = report.letters()
    remark = report.if_limited() or if_few(report.scored, most_rows)
    changes = report.changes
    wrongly = f"{changes['false_accepts']:,} of {changes['accepted']:,}" if changes["verified"] else None
    of_the_run = {
        "stopped by": "-" if report.is_single else report.stopped_by.replace("answer key", "ground truth"),
        "false accepts": Shown(wrongly),
        "cost": Shown(None if report.cost is None else dollars_text(report.cost)),
    }

    def line(name: str, method: Method) -> dict[str, object]:
        return {
            "run": name,
            **_shares(method.solved, own_marks, remark),
            "dollars per sample": _cost(method.dollars, partial(dollars_text, precise=True)),
            "tokens per sample": _cost(method.spent, "{:,.0f}".format),
        }

    if report.draws is None:
        reward = with_interval(estimate(report.rewards), own_marks, remark)
        return [
            line(report.name, report.loop)
            | of_the_run
            | {"by chance": Shown(report.by_chance), "reward": reward}
        ]
    one = Linked(f"{report.name}: one draw")
    one.anchor = report.anchor
    methods = [line(f"{report.name}: {NAMES[name]}", method) for name, method in report.methods.items()]
    return [line(one, report.draws.one_draw) | of_the_run, *methods]


def _cost(curve: Curve, as_text: Callable[[float], str]) -> Shown:
    """The mean cost of a sample in the end, which is a lower bound if too many are unknown."""
    least = least_cost(curve[-1]) if curve else None
    if least is None:
        return Shown(None)
    return Shown(("≥" if mean_of(curve[-1]) is None else "") + as_text(least))


def _shares(curve: Curve, marks: str, remark: str) -> dict[str, Shown]:
    """The share solved after each attempt, and the gain if there is more than one."""
    shares = {f"solved@{k}": with_interval(estimate(rows), marks, remark) for k, rows in enumerate(curve, 1)}
    gained = gain(curve)
    if gained and len(curve) > 1:
        shares["gain"] = signed(gained, marks)
    return shares
