"""Putting an MRCR conversation into its sample when the sample runs, and taking it out after."""

import logging
import sys
from collections import Counter

from inspect_ai.model import ChatMessageUser, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_tasks.core.arguments import InputError
from inspect_tasks.data.dialogue import find_needles, read_dialogue
from inspect_tasks.data.rows import CHARS_PER_TOKEN, Data, describe
from inspect_tasks.data.samples import size_of, task_version
from inspect_tasks.solvers.calls.guard import Scope, scope, wrapped
from inspect_tasks.solvers.mrcr.reference import Conversation
from inspect_tasks.solvers.mrcr.searching import check_search
from inspect_tasks.solvers.mrcr.supervision import RunSettings, supervise, supervised
from inspect_tasks.solvers.mrcr.transport import expanding
from inspect_tasks.state.mrcr import Haystack, running_rows

LOGGED_CHARS = 100_000
"""A conversation up to this long is cheap enough to keep in the log, where it can be read."""

logger = logging.getLogger(__name__)


@solver
def load_conversation(data: Data, join_user_turns: bool = False) -> Solver:
    """The set-up step, which runs under `--solver` too.

    Args:
        data: The task's rows.
        join_user_turns: Join consecutive user messages with a line break.
    """
    supervise()
    rows = {row.id: row for row in data.rows}
    sharing = Counter(row.conversation for row in data.rows)
    announced: set[str] = set()

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        row, (run, until_sample_ends) = rows[str(state.sample_id)], supervised(state.uuid)
        _check_same_data(run, data)
        if "search" in (run.spec.metadata or {}):
            check_search(run.spec)
        if run.spec.eval_id not in announced:
            announced.add(run.spec.eval_id)
            _announce(run, data)
        messages = row.messages()
        dialogue = read_dialogue(messages)
        needles, ordinal = find_needles(dialogue, row.answer, row.prefix)
        by_reference = run.may_refer and dialogue.chars > LOGGED_CHARS
        # The pinned rows' token counts are their bins' means, and DeepMind's are another tokenizer's.
        counted = row.format == "openai" and data.origin["source"] == "local"
        chars_per_token = max(CHARS_PER_TOKEN, row.chars / row.tokens if counted else 0)

        published = row.dealt_from.own_needles().texts[ordinal - 1] if row.dealt_from and ordinal else None
        replies = [needle.reply for needle in needles]
        Haystack(
            row.format, row.prefix, replies, ordinal, chars_per_token, by_reference, dialogue.chars, published
        ).save(state)
        running_rows[state.uuid] = row
        state.metadata["ordinal"] = ordinal
        state.metadata["depth"] = needles[ordinal - 1].start / dialogue.chars if ordinal else None
        conversation, model = Conversation(row, join_user_turns), get_model()
        until_sample_ends.enter_context(wrapped(model.api))
        scope.set(Scope(expanding(conversation, model, sharing[row.conversation] > 1)))
        if by_reference:
            state.messages = [ChatMessageUser(content=conversation.reference, source="input")]
        else:
            state.messages = conversation.chat_messages(messages)
        return state

    return solve


async def trim_conversation(state: TaskState) -> None:
    """The clean-up step: a long conversation that was loaded in full stays in the model events only."""
    row = running_rows.get(state.uuid)
    stored = [message for message in state.messages if str(message.id).startswith(f"{state.sample_id}-")]
    if row and len(stored) > 1 and sum(len(message.text) for message in stored) > LOGGED_CHARS:
        dropped = {message.id for message in stored[1:-1]}
        note = ChatMessageUser(content=f"[{len(stored) - 1:,} messages are shown in the transcript only.]")
        state.messages = [note if m is stored[0] else m for m in state.messages if m.id not in dropped]


def _announce(run: RunSettings, data: Data) -> None:
    """Only the run knows which rows `--limit` and `--sample-id` have left."""
    ids, epochs = set(run.spec.dataset.sample_ids or []), run.spec.config.epochs or 1
    each = f" in each of {epochs} epochs" if epochs > 1 else ""
    searching = "search" in (run.spec.metadata or {})
    size = (
        f"a search among {size_of(data.rows)}"
        if searching
        else size_of([r for r in data.rows if r.id in ids])
    )
    print(f"MRCR: {size}{each}, selected from {data.name}", file=sys.stderr)
    if (logged := (run.spec.metadata or {}).get("mrcr")) and logged.get("version", 1) != task_version(data):
        logger.warning(
            "This log began with a stricter grader for DeepMind's rows than their published one. When it has "
            "finished, grade all its rows alike with: inspect score LOG --action overwrite"
        )


def _check_same_data(run: RunSettings, data: Data) -> None:
    """`eval-retry` keeps the first run's samples and metadata, even if a file changed since."""
    logged = (run.spec.metadata or {}).get("mrcr", {}).get("data")
    if logged and logged != data.origin:
        raise InputError(
            f"This log began on {describe(logged)}, but the data is now {data.name}, or its lengths "
            "are counted differently. Start a new run, so that the two are not mixed."
        )
