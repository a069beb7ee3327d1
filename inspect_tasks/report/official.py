"""Whether an MRCR run's score is the official one, and if not, what it is."""

from collections import Counter
from collections.abc import Mapping

from inspect_tasks.core.arguments import as_integer
from inspect_tasks.data.questions import is_published
from inspect_tasks.data.rows import cell_name
from inspect_tasks.data.sources.openai import PINNED, pinned_entries
from inspect_tasks.logs.standings import Standing
from inspect_tasks.report.figures import Provenance
from inspect_tasks.report.logs import Log
from inspect_tasks.report.selected import logged_cells, selected_cells, selected_ids

_OWN_SOURCES = {"synthetic": "synthetic rows", "local": "rows from a file"}


def why_unofficial(
    log: Log, origin: Provenance, searched: bool, standings: Mapping[Standing, int]
) -> list[str]:
    """A few words for each way in which a run departs from its publisher's. An official run has none."""
    data = log.metadata["mrcr"]["data"]
    settings = origin["settings"]
    reasons = []
    if data["source"] in _OWN_SOURCES:
        reasons.append(_OWN_SOURCES[data["source"]])
    elif data["source"] == "openai" and data["revision"] != PINNED:
        reasons.append("another revision")
    elif not searched and not _has_whole_bins(log):
        reasons.append("part of a bin")
    if "deal" in data:
        reasons.append("dealt rows")
    if has_further_questions(log):
        reasons.append("every needle")
    if origin["tools"]:
        reasons.append("made with tools")
    elif "solver" in settings:
        reasons.append("another solver")
    if "system_message" in settings:
        reasons.append("a system message")
    if searched:
        reasons.append("a search")
    if data["source"] == "deepmind" and None in log.graders:
        reasons.append("a stricter grader")
    if standings["refused"] and settings["on_overflow"] == "unscored":
        reasons.append("refused rows left out")
    if standings["doubtful"]:
        reasons.append("doubtful rows")
    if standings["missing"]:
        reasons.append("missing rows")
    if len(origin["answered_by"]) > 1:
        reasons.append("several models")
    return reasons


def has_further_questions(log: Log) -> bool:
    return not all(map(is_published, selected_ids(log)))


def _has_whole_bins(log: Log) -> bool:
    """Whether the run selected all the published rows of each cell of which it selected any."""
    sizes = _published_sizes(log)
    cells = selected_cells(log).items()
    return all(sum(map(is_published, ids)) == sizes.get(cell_name(*cell)) for cell, ids in cells)


def _published_sizes(log: Log) -> Mapping[str, int]:
    """How many rows the publisher has in each cell, by `cell_name`, as far as that is known."""
    if log.metadata["mrcr"]["data"]["source"] == "openai":
        return Counter(cell_name(entry.needles, entry.bin) for entry in pinned_entries())
    sizes: dict[str, int] = {}
    for part in log.parts:
        sizes |= part.metadata["mrcr"].get("rows_in_file", {})
    # Releases up to 0.3.0 did not record them. Their cells are whole unless an argument thinned them.
    arguments = [part.header.eval.task_args_passed for part in log.parts]
    thinned = any(
        each.get("per_bin") or (as_integer(each.get("num_examples")) or 0) > 0 for each in arguments
    )
    if thinned or all(each.get("skip") for each in arguments):
        return sizes
    return {cell_name(*cell): sum(map(is_published, ids)) for cell, ids in logged_cells(log).items()} | sizes
