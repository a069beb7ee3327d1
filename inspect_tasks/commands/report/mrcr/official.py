"""Whether an MRCR run's score is the official one, and if not, what it is."""

from collections.abc import Sequence

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.mrcr_data.origins import source_of
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.scorers.mrcr.grading import DEEPMIND_GRADER


def why_unofficial(run: MrcrRun) -> list[str]:
    """A few words for each way in which a run departs from its publisher's. An official run has none."""
    source = source_of(run.origin)
    statuses = {row.status for row in run.rows}
    reasons = []
    if source.why_unofficial:
        reasons.append(source.why_unofficial)
    elif run.origin.get("revision") != source.official_revision:
        reasons.append("another revision")
    elif not run.stopped_early and any(run.published_rows(at) < run.rows_in_source(at) for at in run.cells):
        reasons.append("only some of the rows")
    if "deal" in run.origin:
        reasons.append("reshuffled needles")
    if run.has_further_questions:
        reasons.append("a question for every needle")
    if run.has_tools:
        reasons.append("made with tools")
    elif "solver" in run.settings:
        reasons.append("another solver")
    if "system_message" in run.settings:
        reasons.append("a system message")
    if run.search:
        reasons.append("stopped early by a search")
    if run.gate:
        reasons.append("stopped early by a gate")
    reasons += [grader for grader in run.graders if grader and grader != DEEPMIND_GRADER]
    if "refused" in statuses and run.settings["on_overflow"] == "unscored":
        reasons.append("refused rows left out")
    reasons += [f"{status} rows" for status in ("doubtful", "missing") if status in statuses]
    if len(run.answered_by) > 1:
        reasons.append("several models")
    return reasons


def score_name(reasons: Sequence[Sequence[str]]) -> str:
    """What to call the scores of some runs, from each one's reasons for not being official."""
    if not any(reasons):
        return "Official score"
    if not all(reasons):
        return "Score (official only where marked)"
    shared = [reason for reason in reasons[0] if all(reason in own for own in reasons)]
    return f"Score (not official: {listing(shared)})" if shared else "Score (not official)"
