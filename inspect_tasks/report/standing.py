"""Whether an MRCR run's score is the official one, and if not, what it is."""

from inspect_tasks.data.questions import is_published
from inspect_tasks.data.skipping import is_scored
from inspect_tasks.report.figures import Provenance
from inspect_tasks.report.logs import Log, score_metadata
from inspect_tasks.report.runs import selected_ids

_OWN_SOURCES = {"synthetic": "synthetic rows", "local": "rows from a file"}


def why_unofficial(log: Log, origin: Provenance, searched: bool) -> list[str]:
    """A few words for each way in which a run departs from its publisher's. An official run has none."""
    data = log.metadata["mrcr"]["data"]
    reasons = []
    if data["source"] in _OWN_SOURCES:
        reasons.append(_OWN_SOURCES[data["source"]])
    if "deal" in data:
        reasons.append("dealt rows")
    if has_further_questions(log):
        reasons.append("every needle")
    if origin["tools"]:
        reasons.append("made with tools")
    elif "solver" in origin["settings"]:
        reasons.append("another solver")
    if searched:
        reasons.append("a search")
    if data["source"] == "deepmind" and _has_stricter_grades(log):
        reasons.append("a stricter grader")
    return reasons


def has_further_questions(log: Log) -> bool:
    return not all(map(is_published, selected_ids(log)))


def _has_stricter_grades(log: Log) -> bool:
    """Whether a row of DeepMind's has a score from release 0.1.0, which does not name its grader."""
    return any("grader" not in score_metadata("ratio", sample) for sample in filter(is_scored, log.samples))
