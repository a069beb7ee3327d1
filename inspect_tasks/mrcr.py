"""MRCR: return the n-th of several look-alike replies in a long conversation.

Vodrahalli et al., "Michelangelo: Long Context Evaluations Beyond Haystacks via Latent Structure
Queries", arXiv:2409.12640.

    inspect eval inspect_tasks/mrcr.py -T source=synthetic --model mrcr-baseline/random-needle
    inspect eval inspect_tasks/mrcr.py -T needles=8 -T max_context=128k --model openai/gpt-5.4
    inspect eval inspect_tasks/mrcr.py -T against=baseline.eval --model openai-api/mine/candidate
"""

import os
from collections.abc import Sequence

from inspect_ai import Task, task
from inspect_ai.model import GenerateConfig
from inspect_ai.solver import generate

from inspect_tasks.inputs.arguments import argument_names, check_unknown, flag
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_rows import RowChoice
from inspect_tasks.mrcr_run.dataset import as_dataset, run_record
from inspect_tasks.mrcr_run.queue import QUEUED_SAMPLES
from inspect_tasks.mrcr_stopping.sample_source import AdaptiveSamples
from inspect_tasks.scorers.mrcr.outcomes import outcome
from inspect_tasks.scorers.mrcr.ratios import lenient_ratio, ratio
from inspect_tasks.scorers.mrcr.view import mrcr_view
from inspect_tasks.solvers.mrcr.run_checks import RunChecks
from inspect_tasks.solvers.mrcr.set_up import clean_up, load_conversation


@task
def mrcr(
    source: str | os.PathLike[str] = "openai",
    split: str = "train",
    num_examples: int = -1,
    needles: int | str | Sequence[int] | None = None,
    bins: int | str | Sequence[int | str] | None = None,
    max_context: int | str | None = None,
    per_bin: int | None = None,
    revision: str | None = None,
    seed: int = 0,
    on_overflow: str = "zero",
    join_user_turns: bool = False,
    threshold: float | None = None,
    skip: str | os.PathLike[str] | Sequence[str] | None = None,
    deal: int | None = None,
    every_needle: bool = False,
    against: str | os.PathLike[str] | None = None,
    margin: float | None = None,
    bin_margin: float | None = None,
    **unknown: object,
) -> Task:
    """Multi-round co-reference resolution.

    The task's dataset holds only the questions. Its set-up step adds each conversation.

    Args:
        source: `openai`, `deepmind`, `synthetic`, or the path of a file or folder.
        split: The split of a folder's files.
        num_examples: Above 0: keep only the first N rows of the selection.
        needles: Needle counts, such as `8` or `2,4`.
        bins: Length bins or their upper edges, such as `4k-8k,128k`; or DeepMind's file `upto_128k`.
        max_context: Keep the whole bins whose upper edge fits, such as `128k` or `200000`.
        per_bin: Keep the first N rows of each needle count in each bin.
        revision: Another revision of `openai/mrcr` than the pinned one.
        seed: The seed of the synthetic source.
        on_overflow: How a row that is refused as too long, or blocked, counts: `zero` or `unscored`.
        join_user_turns: Join consecutive user messages, for chat templates that need alternating roles.
        threshold: Search for the longest length whose mean is at least this, and run only the rows needed.
        skip: Log files. Leave out the rows that they hold a result for.
        deal: A seed. Reshuffle each conversation's needles, so that the published answer is wrong.
        every_needle: Ask for each needle of each selected conversation, one question a sample.
        against: A baseline's log. Run its rows with its sampling settings, until it is known whether this
            model is worse.
        margin: With `against`, the loss that is accepted over all rows; by default 0.05.
        bin_margin: With `against`, the loss that is accepted in any one bin; by default twice the margin.
        **unknown: Refused, unless the command has other tasks that they may be for.
    """
    check_unknown("mrcr", argument_names(mrcr), unknown)
    scorers = [ratio(on_overflow), lenient_ratio(on_overflow), outcome()]
    joined = flag("join_user_turns", join_user_turns)
    filters = Filters(
        needles=needles, bins=bins, max_context=max_context, per_bin=per_bin, num_examples=num_examples
    )
    request = DataRequest(
        source,
        split=split,
        revision=revision,
        seed=seed,
        filters=filters,
        deal=deal,
        every_needle=every_needle,
    )
    choice = RowChoice(request, threshold, skip, against, margin, bin_margin)
    chosen = choice.choose()
    data, rule = chosen.data, chosen.rule
    record = run_record(data, chosen.skipped, on_overflow, choice.threshold, chosen.gate)
    dataset = as_dataset(data, record)
    return Task(
        dataset=AdaptiveSamples(dataset, rule) if rule else dataset,
        setup=load_conversation(data, joined, rule),
        solver=generate(),
        cleanup=clean_up,
        scorer=scorers,
        # Writing to a prompt cache can cost extra, and pays only if the prompt comes again.
        config=chosen.settings.merge(GenerateConfig(cache_prompt=data.shares_conversations)),
        max_samples=QUEUED_SAMPLES if data.shares_conversations else None,
        # A few failures cost their own samples; this many mean that something is set up wrongly.
        fail_on_error=float(min(max(10, len(data.rows) // 100), len(data.rows))),
        early_stopping=None if rule else RunChecks(data.rows, chosen.skipped.logs, chosen.whole_run),
        metadata=record.as_metadata(),
        viewer=mrcr_view(),
        version=data.task_version,
    )
