"""A run's details in a few lines, for the terminal."""

from collections.abc import Iterable
from itertools import groupby
from typing import cast

from inspect_tasks.core.arguments import listing
from inspect_tasks.data.dialogue import as_nth
from inspect_tasks.report.figures import Interval, MrcrRun
from inspect_tasks.report.render.cells import interval_of, text_of
from inspect_tasks.report.render.lines import with_interval
from inspect_tasks.report.render.tables import change_lines
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport, shown_mean


def brief(run: AnyReport, percent: bool) -> dict[str, str]:
    """What the first tables do not show of a run, by name."""
    lines = _of_a_retry(run) if isinstance(run, RetryReport) else _of_mrcr(cast(MrcrRun, run.fields), percent)
    return {name: text for name, text in lines.items() if text}


def _of_mrcr(run: MrcrRun, percent: bool) -> dict[str, str]:
    def score(figure: Interval) -> str:
        shown = with_interval(figure, marks="")
        return f"{text_of(shown, percent)} {interval_of(shown, percent)}".strip()

    has_a_mean = shown_mean(run) is not None
    lines = {
        "score": f"{score(run)}, lenient {text_of(run['lenient'], percent)}" if has_a_mean else "",
        "to 128k": listing(
            f"{score(each)} with {needles} needles" for needles, each in run["to_128k"].items()
        ),
        "standings": _counts(run["standings"].items()),
        "outcomes": _counts(run["outcomes"].items()),
    }
    if published := run["published_questions"]:
        official = "official" if published["official"] else "not official"
        lines["published"] = (
            f"{score(published)} on the {published['scored']:,} published questions ({official})"
        )
    for needles, ordinals in groupby(run["ordinals"], key=lambda each: each["needles"]):
        means = (f"{as_nth(each['ordinal'])} {text_of(shown_mean(each), percent)}" for each in ordinals)
        lines[f"{needles} needles"] = listing(means)
    if recall := run["published_answers"]:
        lines["recall"] = (
            f"{recall['published']:,} of {recall['wrong_needles']:,} wrong needles are the published answer, "
            f"where chance gives {recall['by_chance']:.1f}"
        )
    return lines


def _of_a_retry(report: RetryReport) -> dict[str, str]:
    run = report.fields
    changes = [
        f"{line['answer']} {line['count']:,} of {line['of']} ({line['share']:.0%})"
        for line in change_lines(report)
        if line["share"] is not None
    ]
    lines = {"stops": _counts(run["stops"].items()), "changes": "; ".join(changes)}
    if run["verified"]:
        lines["verifier"] = (
            f"false_accepts {run['false_accepts']:,} and false_rejects {run['false_rejects']:,} "
            f"in {run['verified']:,} verdicts"
        )
    return lines


def _counts(counts: Iterable[tuple[str, int]]) -> str:
    return listing(f"{name} {count:,}" for name, count in counts if count)
