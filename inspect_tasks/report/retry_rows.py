"""Each sample that a retry selected: with its attempts, or else as a row that is missing."""

from collections import Counter
from dataclasses import replace

from inspect_tasks.core.bounds import ANY_SCORE
from inspect_tasks.logs.ours import mrcr_settings
from inspect_tasks.report.curves import Retried
from inspect_tasks.report.logs import Log, reward_metadata
from inspect_tasks.report.runs import RowScore, unmeasured_row
from inspect_tasks.report.selected import selected_ids
from inspect_tasks.state.retry import History

_REFUSALS = ("overflow", "blocked")


def retried_samples(log: Log) -> list[Retried]:
    """The samples that have a record of attempts. A refusal with no score is 0, unless the user chose."""
    if "mrcr" in log.metadata:
        doubtful = [ruling.standing == "doubtful" for ruling in log.rulings]
    else:
        doubtful = [False] * len(log.samples)
    without_refusals = mrcr_settings(log.header.eval)["on_overflow"] == "unscored"
    retried = []
    for sample, is_doubtful in zip(log.samples, doubtful, strict=True):
        if reward_metadata(sample).get("attempts"):
            history = _until_the_last_grade(History.from_fields(reward_metadata(sample)))
            if history.attempts[0].score is None and history.stop in _REFUSALS and not without_refusals:
                history.attempts[0].score = 0.0
            retried.append(Retried(sample, history, is_doubtful))
    return retried


def missing_rows(log: Log, retried: list[Retried]) -> list[RowScore]:
    """A row for each epoch that failed in its first attempt, could not be graded, or never ran.

    A refusal that is still unscored is none, as the user has chosen to leave it out.
    """
    settled = Counter(
        str(each.sample.id) for each in retried if each.is_graded or each.history.stop in _REFUSALS
    )
    cluster_key = retried[0].history.cluster_key if retried else None
    # A sample with no grade names no grader, so it may be paired with any of its id.
    logged = {
        str(sample.id): unmeasured_row(sample, cluster_key)._replace(fingerprint=None)
        for sample in log.samples
    }
    shares_clusters = len({row.cluster for row in logged.values()}) < len(logged)
    epochs = log.header.eval.config.epochs or 1
    rows = []
    for id in sorted(selected_ids(log)):
        # The cluster of a row that never ran is not known. Taking such rows as alike errs wide.
        row = logged.get(id) or _never_ran(id, cluster="never ran" if shares_clusters else id)
        rows += [row for _ in range(settled[id], epochs)]
    return rows


def _never_ran(id: str, cluster: str) -> RowScore:
    return RowScore(
        id=id, fingerprint=None, cluster=cluster, metadata={}, value=None, bounds=ANY_SCORE, dealt_from=None
    )


def _until_the_last_grade(history: History) -> History:
    """A history without a later attempt that has no grade. Releases up to 0.3.0 made such a one final."""
    *earlier, last = history.attempts
    if not earlier or last.score is not None:
        return history
    return replace(history, attempts=earlier, unfinished_tokens=history.unfinished_tokens + last.tokens)
