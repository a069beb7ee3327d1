"""Checking one record of a file, in either release's columns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inspect_tasks.core.arguments import as_integer, listing
from inspect_tasks.data.dialogue import inline_question, read_dialogue
from inspect_tasks.data.rows import Format, Message

MAX_ROW_CHARS = 100_000_000
"""About twice the text of a row of 8M tokens."""

TOO_LARGE = f"it is over the limit of {MAX_ROW_CHARS:,} characters for one row"

_REQUIRED: dict[Format, tuple[str, ...]] = {
    "openai": ("prompt", "answer", "random_string_to_prepend"),
    "deepmind": ("queries", "answer"),
}
_ROLES = ("system", "user", "assistant")
_DEEPMIND_PREFIX_CHARS = 12
_MAX_QUESTION_CHARS = 2000


class BadRecord(Exception):
    """Why a record cannot be used. The caller adds the file and the row."""


@dataclass(frozen=True)
class Record:
    format: Format
    history: list[Message]
    """The conversation, with the question cut from the end of its last message."""
    question: str
    answer: str
    prefix: str
    needles: int
    """0 where neither a column nor the conversation tells."""
    tokens: int | None
    chars: int
    answer_is_needle: bool


def column_name(name: object) -> str:
    return str(name).strip().lower().replace(" ", "_").replace("-", "_")


def parse_record(raw: object) -> Record:
    if not isinstance(raw, Mapping):
        raise BadRecord(f"it is a {type(raw).__name__}, not an object with columns")
    columns = {column_name(name): value for name, value in raw.items()}
    format: Format = "deepmind" if "queries" in columns or "view_ops" in columns else "openai"
    if missing := [name for name in _REQUIRED[format] if name not in columns]:
        raise BadRecord(f"it lacks the column {listing(missing)}; it has: {listing(columns)[:300]}")

    answer = _text(columns, "answer")
    if format == "openai":
        messages = _messages(columns["prompt"])
        question, prefix = messages[-1].content, _text(columns, "random_string_to_prepend").strip()
        needles, tokens = _count(columns, "n_needles"), None
    else:
        messages = [Message("user", _without_added_returns(_text(columns, "queries")))]
        question, prefix = inline_question(messages[0].content), answer.strip()[:_DEEPMIND_PREFIX_CHARS]
        needles, tokens = _count(columns, "num_relevant"), _count(columns, "context_len")
    # Converting a CSV to CRLF rewrites the line ends in the answer, but not those escaped in the prompt.
    if "\r\n" in answer and not any("\r\n" in message.content for message in messages):
        answer = answer.replace("\r\n", "\n")

    dialogue = read_dialogue(messages)
    if dialogue.chars + len(answer) > MAX_ROW_CHARS:
        raise BadRecord(TOO_LARGE)
    body = answer.strip() if format == "deepmind" else answer
    asked = dialogue.question.prefix if dialogue.question else prefix
    for expected in (prefix, asked):
        if not body.startswith(expected):
            raise BadRecord(f"the answer does not start with its prefix {expected!r}: {answer[:30]!r}")
    if prefix != asked:
        raise BadRecord(f"its prefix is {prefix!r}, but the question asks for {asked!r}")

    needle = body.removeprefix(prefix)
    found = dialogue.needles(needle)
    ordinal = dialogue.ordinal(found, needle)
    role, last = messages[-1]
    question = (question or last)[-_MAX_QUESTION_CHARS:]
    return Record(
        format=format,
        history=[*messages[:-1], Message(role, last.removesuffix(question))],
        question=question,
        answer=answer,
        prefix=prefix,
        needles=needles or len(found),
        tokens=tokens,
        chars=dialogue.chars,
        answer_is_needle=ordinal is not None and found[ordinal - 1].reply.strip() == needle.strip(),
    )


def _text(columns: Mapping[str, Any], name: str) -> str:
    value = columns[name]
    if not isinstance(value, str) or not value.strip():
        raise BadRecord(f"{name} is {value!r:.40}, where text is needed")
    return value


def _count(columns: Mapping[str, Any], name: str) -> int | None:
    value = columns.get(name)
    if value is None or str(value).strip().lower() in ("", "nan"):
        return None
    count = as_integer(value)
    if count is None or count < 1:
        raise BadRecord(f"{name} is {value!r:.40}, where a whole number above 0 is needed")
    return count


def _messages(prompt: object) -> list[Message]:
    if isinstance(prompt, str):
        try:
            prompt = json.loads(prompt, strict=False)
        except ValueError as error:
            raise BadRecord(f"prompt is not valid JSON: {error}") from None
    if not isinstance(prompt, list) or not prompt:
        raise BadRecord("prompt is not a list of messages")
    messages = []
    for number, item in enumerate(prompt, 1):
        fields = {column_name(name): value for name, value in item.items()} if isinstance(item, dict) else {}
        role, content = fields.get("role"), fields.get("content")
        if not isinstance(content, str):
            raise BadRecord(f"message {number} of prompt needs a role, and text as its content")
        if role not in _ROLES:
            raise BadRecord(f"message {number} has the unknown role {role!r:.40}; use {listing(_ROLES)}")
        messages.append(Message(role, content))
    if messages[-1].role != "user" or not messages[-1].content:
        raise BadRecord("prompt does not end with a question from the user")
    return messages


def _without_added_returns(queries: str) -> str:
    """DeepMind separates turns with bare line feeds, so CRLF there came from converting the file."""
    return queries.replace("\r\n", "\n") if queries.rstrip().endswith("\r\n\r\nAssistant:") else queries
