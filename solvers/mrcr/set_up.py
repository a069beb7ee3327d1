"""Putting an MRCR conversation into its sample when the sample runs, and taking it out after."""

import io
import logging
import sys
from collections import Counter
from collections.abc import Sequence

from inspect_ai.log import EvalSpec
from inspect_ai.model import ChatMessageUser, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.logs.mrcr_records import DECIDING_SCORE, Haystack, NeedlePlace
from inspect_tasks.logs.names import GROUP_KEY, SCORE_KEY
from inspect_tasks.logs.planning import prepare_the_metrics, record_the_plan
from inspect_tasks.model_calls.guard import SampleCalls, guarded
from inspect_tasks.model_calls.remedies import TaskRemedies
from inspect_tasks.model_calls.seeds import OwnSeed
from inspect_tasks.model_calls.users_prices import record_prices
from inspect_tasks.mrcr_data.dialogue import Dialogue, find_needles, read_dialogue
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.mrcr_data.origins import describe, source_of
from inspect_tasks.mrcr_data.rows import CHARS_PER_TOKEN, Data, Row
from inspect_tasks.mrcr_run.dataset import size_of
from inspect_tasks.mrcr_run.hook import register_hook
from inspect_tasks.mrcr_run.live_run import LiveRun, RunningSample, current_sample, live_run
from inspect_tasks.mrcr_stopping.sample_source import Rule, check_options
from inspect_tasks.solvers.mrcr.output_limit import default_limit
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.solvers.mrcr.transport import Transport

LOGGED_CHARS = 100_000
"""A conversation up to this long is cheap enough to keep in the log, where it can be read."""

_REMEDIES = TaskRemedies(
    shorter_prompts="Or select shorter rows with -T max_context=N.",
    alternating_roles="Join the user's turns with -T join_user_turns=true.",
)

logger = logging.getLogger(__name__)


@solver
def load_conversation(data: Data, join_user_turns: bool = False, rule: Rule | None = None) -> Solver:
    """The set-up step, which runs under `--solver` too.

    Args:
        data: The task's rows.
        join_user_turns: Join consecutive user messages with a line break.
        rule: The search or the gate that chooses among the rows, if one does.
    """
    register_hook()
    prepare_the_metrics()
    sharing = Counter(row.conversation for row in data.rows)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        run = live_run()
        if not run.rows:
            _begin(run, data, rule)
        row = run.rows[str(state.sample_id)]
        current_sample.set(RunningSample(row, state.epoch))
        messages = row.messages()
        dialogue = read_dialogue(messages)
        by_reference = run.may_refer and dialogue.chars > LOGGED_CHARS
        _record_needles(state, row, dialogue, by_reference, _chars_per_token(row, data))
        record_the_plan(state)

        state.store.set(GROUP_KEY, "group")
        state.store.set(SCORE_KEY, run.record.deciding_score if run.record else DECIDING_SCORE)

        conversation = Conversation(row, join_user_turns, may_be_compacted=not run.may_refer)
        if by_reference:
            state.messages = [ChatMessageUser(content=conversation.reference, source="input")]
        else:
            state.messages = conversation.chat_messages(messages)
        transport = Transport(conversation, run, shared=sharing[row.conversation] > 1)
        calls = SampleCalls(
            get_model(),
            # A log that began with one seed for all rows is finished so.
            seed=OwnSeed(row.id, state.epoch) if not run.record or run.record.seeds_by_row else None,
            transport=transport,
            default_limit=default_limit,
            remedies=_REMEDIES,
            when_stuck=run.step_aside.get(state.uuid, lambda: None),
        )
        run.until_sample_ends[state.uuid].enter_context(guarded(calls))
        return state

    return solve


async def clean_up(state: TaskState) -> None:
    """Record the prices. A long conversation that was loaded in full stays in the model events only."""
    record_prices(state)
    stored = [message for message in state.messages if str(message.id).startswith(f"{state.sample_id}-")]
    if len(stored) > 1 and sum(len(message.text) for message in stored) > LOGGED_CHARS:
        dropped = {message.id for message in stored[1:-1]}
        gap = ChatMessageUser(content=f"[{len(stored) - 1:,} messages are shown in the transcript only.]")
        state.messages = [gap if m is stored[0] else m for m in state.messages if m.id not in dropped]


def _record_needles(
    state: TaskState, row: Row, dialogue: Dialogue, by_reference: bool, chars_per_token: float
) -> None:
    """Keep in the sample what the scorers and the report need of its conversation."""
    needles, ordinal = find_needles(dialogue, row.answer, row.prefix)
    published = None
    # A further question has no published answer.
    if row.dealt_from and ordinal and is_published(row.id):
        published = row.dealt_from.own_needles().texts[ordinal - 1]
    Haystack(
        format=row.format,
        prefix=row.prefix,
        needles=[needle.reply for needle in needles],
        ordinal=ordinal,
        chars_per_token=chars_per_token,
        by_reference=by_reference,
        chars=dialogue.chars,
        published=published,
    ).save(state)
    depth = needles[ordinal - 1].start / dialogue.chars if ordinal else None
    state.metadata.update(NeedlePlace(ordinal=ordinal, depth=depth))


def _chars_per_token(row: Row, data: Data) -> float:
    """The ratio by which a request's tokens are estimated: the usual one, or the row's own if higher."""
    # The pinned rows' token counts are their bins' means, and DeepMind's are another tokenizer's.
    counted = row.format == "openai" and source_of(data.origin).is_a_path
    return max(CHARS_PER_TOKEN, row.chars / row.tokens) if counted else CHARS_PER_TOKEN


def _begin(run: LiveRun, data: Data, rule: Rule | None) -> None:
    """Check a run and announce it, and give it its rows. Until the checks pass, each sample repeats them."""
    _check_same_data(run, data)
    if rule:
        check_options(rule, vars(run.spec.config) | {"cache": run.plan.config.cache})
        rule.begin(run)
    ids = set(run.spec.dataset.sample_ids or [])
    rows = data.rows if rule else [row for row in data.rows if row.id in ids]
    if isinstance(sys.__stdout__, io.TextIOWrapper):
        # Inspect prints a search's metric, whose name Windows's code pages cannot encode, and would crash.
        sys.__stdout__.reconfigure(errors="backslashreplace")
    _announce(run.spec, data, rows, rule)
    run.rows = {row.id: row for row in data.rows}


def _announce(spec: EvalSpec, data: Data, rows: Sequence[Row], rule: Rule | None) -> None:
    """Print the rows and tokens that the run will send, or that its search or gate chooses among."""
    size = f"a {rule.name} that runs at most {size_of(rows)}" if rule else size_of(rows)
    epochs = spec.config.epochs or 1
    each = f" in each of {epochs} epochs" if epochs > 1 else ""
    print(f"MRCR: {size}{each}, selected from {data.name}", file=sys.stderr)
    if epochs > 1 and set(spec.config.epochs_reducer or []) - {"mean"}:
        logger.warning("MRCR's metrics and its report average a row's epochs, whatever the reducer.")
    if data.shares_conversations and spec.config.sample_shuffle is not None:
        logger.warning(
            "--sample-shuffle scatters each conversation's questions, so they will miss the server's prompt "
            "cache, and cost as much as its first. To make shards, use --limit A-B alone."
        )


def _check_same_data(run: LiveRun, data: Data) -> None:
    """Refuse a log that records other data than this. `eval-retry` keeps the first run's samples."""
    logged = run.record
    if logged is None and "mrcr" in (run.spec.metadata or {}):
        raise InputError("Your metadata named mrcr replaces the task's own, which reports need. Rename it.")
    if logged and logged.data != data.origin:
        raise InputError(
            f"This log began on {describe(logged.data)}, but the data is now {data.name}, or its lengths "
            "are counted differently. Start a new run, so that the two are not mixed."
        )
    if logged and logged.version != data.task_version:
        logger.warning(
            f"This log began with the grader of the task's version {logged.version}. When it has finished, "
            "grade all its rows alike with: inspect score LOG --action overwrite"
        )
