"""Checks one record of a file, in either release's columns."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any, Literal

from pydantic_core import from_json

from inspect_tasks.inputs.arguments import as_integer, listing
from inspect_tasks.mrcr_data.dialogue import Dialogue, find_needles, inline_question, read_dialogue
from inspect_tasks.mrcr_data.rows import Format, MessageTuple, NeedleSet

MAX_ROW_CHARS = 100_000_000
"""The longest row: about twice the text of a row of 8M tokens."""
MAX_NESTING = 100

TOO_LARGE = f"it is over the limit of {MAX_ROW_CHARS:,} characters for one row"
TOO_DEEP = f"its lists and objects are nested deeper than the limit of {MAX_NESTING} levels"
_PYTHONS_LIST = (
    "prompt is a list as Python prints it, which pandas' to_csv() writes and which is not JSON. Apply "
    'json.dumps to that column first, or save with to_json(orient="records", lines=True)'
)

RowWarning = Literal["other_answer", "other_count", "no_prefix"]
"""A fault of a row that does not keep it from running."""

ROW_WARNINGS: dict[RowWarning, str] = {
    "other_answer": "the answer is not the reply that the question asks for. They run, and are graded "
    "against the answer as stored.",
    "other_count": "n_needles or num_relevant is not the number of needles that the conversation holds. "
    "They run, and are counted under the stated number.",
    "no_prefix": "the prompt never gives the prefix. They run, but score 0 unless the model is told it.",
}

_REQUIRED: dict[Format, tuple[str, ...]] = {
    "openai": ("prompt", "answer", "random_string_to_prepend"),
    "deepmind": ("queries", "answer"),
}
# The names in the files that NeMo Skills and NeMo Gym prepare.
_OTHER_NAMES = {"messages": "prompt", "responses_create_params": "prompt", "expected_answer": "answer"}
KNOWN_COLUMNS = (*_REQUIRED["openai"], "queries", *_OTHER_NAMES)
_TEXT_PARTS = ("text", "input_text", "output_text")
_SPREADSHEET_CELL_CHARS = 32_767
_ROLES = ("system", "user", "assistant")
_DEEPMIND_PREFIX_CHARS = 12
_MAX_QUESTION_CHARS = 2000


class BadRecord(Exception):
    """Why a record cannot be used. The caller adds the file and the row."""


@dataclass(frozen=True)
class Record:
    format: Format
    history: list[MessageTuple]
    """The conversation, with the question cut from the end of its last message."""
    question: str
    answer: str
    prefix: str
    needles: int
    """The number of needles; 0 where neither a column nor the conversation tells."""
    tokens: int | None
    chars: int
    answer_is_needle: bool
    warnings: list[RowWarning]
    found: NeedleSet


@lru_cache(maxsize=1000)
def column_name(name: str) -> str:
    return name.strip().lower().replace(" ", "_").replace("-", "_")


def by_column_name(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {column_name(name): value for name, value in fields.items()}


def parse_record(raw: object, published: bool = False) -> Record:
    """A file's row as a record. Raises `BadRecord` if it cannot be used.

    A `published` row is from OpenAI's or DeepMind's own files, which users cannot mend. It is refused only
    if it lacks a column or a conversation, and not for what its texts say.
    """
    columns = _columns(raw)
    format = _format(columns)
    answer = _text(columns, "answer")
    if format == "openai":
        messages = _messages(columns["prompt"])
        if published:
            messages = [(role, _encodable(text)) for role, text in messages]
        _, question = messages[-1]
        prefix = _text(columns, "random_string_to_prepend").strip()
        stated_needles = _count(columns, "n_needles")
        tokens = None
    else:
        queries = _without_added_returns(_text(columns, "queries"))
        messages = [("user", queries)]
        question = inline_question(queries)
        prefix = answer.strip()[:_DEEPMIND_PREFIX_CHARS]
        stated_needles = _count(columns, "num_relevant")
        tokens = _count(columns, "context_len")
    # Converting a CSV to CRLF rewrites the line ends in the answer, but not those escaped in the prompt.
    if "\r\n" in answer and not any("\r\n" in text for _, text in messages):
        answer = answer.replace("\r\n", "\n")

    dialogue = read_dialogue(messages)
    if dialogue.chars + len(answer) > MAX_ROW_CHARS:
        raise BadRecord(TOO_LARGE)
    body = answer.strip() if format == "deepmind" else answer
    prefix_given = any(prefix in text for _, text in reversed(messages))
    if not published:
        _check_characters([answer, prefix, *(text for _, text in messages)])
        _check_prefix(dialogue, format=format, prefix=prefix, answer=body, prefix_given=prefix_given)

    needle = body.removeprefix(prefix)
    found, ordinal = find_needles(dialogue, answer, prefix)
    warnings: list[RowWarning] = []
    if stated_needles and found and stated_needles != len(found):
        warnings.append("other_count")
    if not prefix_given:
        warnings.append("no_prefix")
    role, last = messages[-1]
    question = (question or last)[-_MAX_QUESTION_CHARS:]
    return Record(
        format=format,
        history=[*messages[:-1], (role, last.removesuffix(question))],
        question=question,
        answer=answer,
        prefix=prefix,
        needles=stated_needles or len(found),
        tokens=tokens,
        chars=dialogue.chars,
        answer_is_needle=ordinal is not None and found[ordinal - 1].reply.strip() == needle.strip(),
        found=NeedleSet(tuple(turn.reply for turn in found), ordinal),
        warnings=warnings,
    )


def _format(names: Collection[str]) -> Format:
    return "deepmind" if "queries" in names or "view_ops" in names else "openai"


def _columns(raw: object) -> dict[str, Any]:
    """A row's values under the releases' names for its columns. Refuses a row that lacks one."""
    _check_nesting(raw)
    if not isinstance(raw, Mapping):
        raise BadRecord(f"it is a {type(raw).__name__}, not an object with columns")
    given = by_column_name(raw)
    renamed = {own: given[other] for other, own in _OTHER_NAMES.items() if other in given}
    columns = renamed | given
    missing = [name for name in _REQUIRED[_format(columns)] if name not in columns]
    if missing:
        raise BadRecord(f"it lacks the column {listing(missing)}; it has: {listing(given)[:300]}")
    return columns


def _check_nesting(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        inner = [
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        ]
        if not inner:
            return
        level = [item for items in inner for item in items]
    raise BadRecord(TOO_DEEP)


def _encodable(text: str) -> str:
    """A text with U+FFFD in place of each half of a surrogate pair, which no client could send."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _check_characters(texts: list[str]) -> None:
    try:
        for text in texts:
            if not text.isascii():
                text.encode()
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end]
        raise BadRecord(f"it holds half of a surrogate pair, which is no character: {near!a}") from None


def _check_prefix(
    dialogue: Dialogue, *, format: Format, prefix: str, answer: str, prefix_given: bool
) -> None:
    """Refuse a row whose prompt, question and answer do not agree on the prefix."""
    # A conversation in the releases' wording always ends by giving the prefix.
    worded = format == "deepmind" or any(turn.request.startswith("write a") for turn in dialogue.turns)
    asked = dialogue.question.prefix if dialogue.question else prefix
    if worded and not prefix_given and answer.startswith(prefix):
        raise BadRecord(
            f"the prompt never gives the prefix {prefix!r} that the answer starts with, so its end is "
            f"missing or the answer is another row's{_spreadsheet_hint(dialogue.chars)}"
        )
    for expected in (prefix, asked):
        if not answer.startswith(expected):
            raise BadRecord(f"the answer does not start with its prefix {expected!r}: {answer[:30]!r}")
    if prefix != asked:
        raise BadRecord(f"its prefix is {prefix!r}, but the question asks for {asked!r}")


def _spreadsheet_hint(chars: int) -> str:
    cut = chars == _SPREADSHEET_CELL_CHARS
    return f". It has {chars:,} characters, where spreadsheets truncate a cell" if cut else ""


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


def _messages(stored: object) -> list[MessageTuple]:
    prompt = stored
    if isinstance(stored, str):
        try:
            prompt = _parse_json(stored)
        except ValueError as error:
            if stored.lstrip().startswith("[{'"):
                raise BadRecord(_PYTHONS_LIST) from None
            raise BadRecord(f"prompt is not valid JSON: {error}{_spreadsheet_hint(len(stored))}") from None
    if isinstance(prompt, dict):
        prompt = prompt.get("input")
    if not isinstance(prompt, list) or not prompt:
        raise BadRecord("prompt is not a list of messages")
    messages = _plain_messages(prompt) or [_message(number, item) for number, item in enumerate(prompt, 1)]
    role, last = messages[-1]
    if role != "user" or not last:
        raise BadRecord("prompt does not end with a question from the user")
    return messages


def _plain_messages(prompt: list[Any]) -> list[MessageTuple] | None:
    """The messages, if each has a known `role` and text as its `content`; otherwise None.

    This is the usual case, and is several times faster than `_message` for each.
    """
    with suppress(LookupError, TypeError):
        messages: list[MessageTuple] = list(map(itemgetter("role", "content"), prompt))
        if all(role in _ROLES and isinstance(content, str) for role, content in messages):
            return messages
    return None


def _message(number: int, item: object) -> MessageTuple:
    fields = by_column_name(item) if isinstance(item, dict) else {}
    role = fields.get("role")
    content = fields.get("content")
    if isinstance(content, list) and content and all(map(_is_text_part, content)):
        content = "".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise BadRecord(f"message {number} of prompt needs a role, and text as its content")
    if role not in _ROLES:
        raise BadRecord(f"message {number} has the unknown role {role!r:.40}; use {listing(_ROLES)}")
    return role, content


def _parse_json(text: str) -> object:
    try:
        return from_json(text, cache_strings="keys")
    except (ValueError, TypeError):
        # Half as fast, but it takes the bare line breaks that an editor leaves in a text.
        return json.loads(text, strict=False)


def _is_text_part(part: object) -> bool:
    return (
        isinstance(part, dict)
        and part.get("type", "text") in _TEXT_PARTS
        and isinstance(part.get("text"), str)
    )


def _without_added_returns(queries: str) -> str:
    """One of DeepMind's prompts, with its line feeds restored if the file was converted to CRLF.

    DeepMind separates turns with bare line feeds, so CRLF there came from such a conversion.
    """
    converted = queries.rstrip().endswith("\r\n\r\nAssistant:")
    return queries.replace("\r\n", "\n") if converted else queries
