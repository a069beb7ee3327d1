"""`inspect-tasks export`: an MRCR selection as JSON Lines, of requests for a batch API or of rows."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
from tqdm import tqdm

from inspect_tasks.model_calls.prices import caches_only_at_marks
from inspect_tasks.model_calls.seeds import derived_seed
from inspect_tasks.mrcr_data.rows import Row
from inspect_tasks.solvers.mrcr.reference import Conversation

Fields = dict[str, Any]

# The limits on one file of OpenAI's batch API.
_MOST_BYTES = 200_000_000
_MOST_LINES = 50_000


def write_rows(rows: Sequence[Row], join_user_turns: bool) -> None:
    _write_lines(rows, partial(_as_row, join_user_turns=join_user_turns))


def write_requests(rows: Sequence[Row], join_user_turns: bool, options: Fields) -> None:
    """Write a request for each row. `options` holds the model, and what else is in each body."""
    if caches_only_at_marks(f"openai/{options['model']}"):
        # A batch's requests come in any order, so the cache that it would write is seldom read.
        options = options | {"prompt_cache_options": {"mode": "explicit"}}
    size = _write_lines(rows, partial(_as_request, join_user_turns=join_user_turns, options=options))
    if size > _MOST_BYTES or len(rows) > _MOST_LINES:
        click.echo(
            f"These {len(rows):,} requests take {size / 1e6:,.0f} MB, and OpenAI's batch API takes at most "
            f"{_MOST_BYTES / 1e6:.0f} MB and {_MOST_LINES:,} lines in a file. Split it between its lines, "
            "as `split -C 190m` does. mrcr-recorded reads several output files.",
            err=True,
        )


def _write_lines(rows: Sequence[Row], as_record: Callable[[Row], Fields]) -> int:
    """Write a line for each row to standard output, reading one row at a time. Returns the bytes written."""
    output = sys.stdout.buffer
    size = 0
    for row in tqdm(rows, desc="Exporting", unit=" rows", mininterval=1):
        size += output.write(json.dumps(as_record(row)).encode() + b"\n")
    output.flush()
    return size


def _as_request(row: Row, join_user_turns: bool, options: Fields) -> Fields:
    """A row as a line of OpenAI's batch format."""
    body = options | {"messages": _messages(row, join_user_turns)}
    if "seed" in options:
        body["seed"] = derived_seed(options["seed"], row.id, epoch=1)
    return {"custom_id": row.custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}


def _as_row(row: Row, join_user_turns: bool) -> Fields:
    """A row in the columns of its source's format. A number of needles that is not known is left empty."""
    messages = _messages(row, join_user_turns)
    if row.format == "deepmind":
        return {
            "queries": messages[0]["content"],
            "answer": row.answer,
            "view_ops": row.question,
            "num_relevant": row.needles or None,
            "context_len": row.tokens,
        }
    return {
        "prompt": json.dumps(messages),
        "answer": row.answer,
        "random_string_to_prepend": row.prefix,
        "n_needles": row.needles or None,
    }


def _messages(row: Row, join_user_turns: bool) -> list[dict[str, str]]:
    """The messages as a live run makes them."""
    messages = Conversation(row, join_user_turns).chat_messages(row.messages())
    return [{"role": message.role, "content": message.text} for message in messages]
