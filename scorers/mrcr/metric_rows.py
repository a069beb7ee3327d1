"""The rows that a log's means are about, with the failed and doubtful ones that Inspect does not mark."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from inspect_ai.scorer import SampleScore

from inspect_tasks.logs.mrcr_records import MeanRecord, RowRecord
from inspect_tasks.logs.statuses import Evidence, decide_statuses, evidence_of
from inspect_tasks.mrcr_data.bins import Cell
from inspect_tasks.mrcr_run.live_run import current_run, in_progress
from inspect_tasks.stats.scores import ANY_SCORE, RowScore, exactly, mean_of_bounds


def rows_by_cell(scores: Sequence[SampleScore]) -> dict[Cell, list[RowScore]]:
    """Each cell's rows, in the cells' order. `scores` has one for each row that scored, with epochs reduced.

    A running task knows each of its samples. Otherwise, as under `inspect score` or for merged shards, a row
    is judged by the record in its score, which is that of its first epoch.
    """
    run = current_run.get()
    records = {str(each.sample_id): MeanRecord(**each.score.metadata or {}) for each in scores}
    values = {str(each.sample_id): each.score.as_float() for each in scores}
    evidence = [evidence_of(sample) for sample in run.ended] if run else []
    seen = {each.id for each in evidence}
    for id, score in zip(values, scores, strict=True):
        if id not in seen:
            evidence.append(Evidence(id, RowRecord.of(score), records[id].outcome))

    epochs = defaultdict(list)
    for each, (status, _) in zip(evidence, decide_statuses(evidence), strict=True):
        epochs[each.row.cell, each.id].append(status in ("graded", "refused"))
    cells: defaultdict[Cell, list[RowScore]] = defaultdict(list)
    for (cell, id), are_known in epochs.items():
        value = values.get(id)
        # A row that is known and has no score is a refusal, which the user chose to leave out.
        if value is not None or not all(are_known):
            own = ANY_SCORE if value is None else exactly(value)
            bounds = mean_of_bounds(own if is_known else ANY_SCORE for is_known in are_known)
            cells[cell].append(RowScore(id, id, value=value, bounds=bounds))

    if not in_progress.get():
        shards = {record.planned.shard: record.planned for record in records.values() if record.planned}
        planned = sum((Counter(shard.rows) for shard in shards.values()), Counter())
        for name, count in (planned - Counter(cell.name for cell, _ in epochs)).items():
            cells[Cell.named(name)] += [RowScore("", "")] * count
    return dict(sorted(cells.items()))
