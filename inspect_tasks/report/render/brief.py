"""A run's details in a few lines, for the terminal."""

from collections.abc import Mapping
from itertools import groupby
from typing import cast

from inspect_tasks.core.arguments import listing
from inspect_tasks.data.dialogue import as_nth
from inspect_tasks.report.figures import MrcrRun
from inspect_tasks.report.render.cells import Shown, interval_of, text_of
from inspect_tasks.report.render.tables import change_lines
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport


def brief(run: AnyReport, percent: bool) -> dict[str, str]:
    """What the first tables do not show of a run, by name."""
    lines = _of_a_retry(run) if isinstance(run, RetryReport) else _of_mrcr(cast(MrcrRun, run.fields), percent)
    return {name: text for name, text in lines.items() if text}


def _of_mrcr(run: MrcrRun, percent: bool) -> dict[str, str]:
    def score(mean: float | None, low: float | None, high: float | None) -> str:
        return f"{text_of(mean, percent)} {interval_of(Shown(mean, low, high), percent)}".strip()

    lines = {
        "score": f"{score(run['mean'], run['low'], run['high'])}, lenient {text_of(run['lenient'], percent)}",
        "to 128k": listing(
            f"{score(each['mean'], each['low'], each['high'])} with {needles} needles"
            for needles, each in run["to_128k"].items()
        ),
        "outcomes": _counts(run["outcomes"]),
    }
    if published := run["published_questions"]:
        standing = "official" if published["official"] else "not official"
        found = score(published["mean"], published["low"], published["high"])
        lines["published"] = f"{found} on the {published['scored']:,} published questions ({standing})"
    for needles, ordinals in groupby(run["ordinals"], key=lambda each: each["needles"]):
        means = (f"{as_nth(each['ordinal'])} {text_of(each['mean'], percent)}" for each in ordinals)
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
    lines = {"stops": _counts(run["stops"]), "changes": "; ".join(changes)}
    if run["verified"]:
        lines["verifier"] = (
            f"false_accepts {run['false_accepts']:,} and false_rejects {run['false_rejects']:,} "
            f"in {run['verified']:,} verdicts"
        )
    return lines


def _counts(counts: Mapping[str, int]) -> str:
    return listing(f"{name} {count:,}" for name, count in counts.items() if count)
