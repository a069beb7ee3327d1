"""Reads a file of recorded responses, each with what tells its row."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from inspect_ai.model import ModelOutput

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.mrcr_data.dialogue import read_question
from inspect_tasks.mrcr_data.files.file_formats import read_users_rows
from inspect_tasks.mrcr_data.files.parsing import BadRecord, by_column_name, parse_record
from inspect_tasks.mrcr_data.files.unpacking import kind_of
from inspect_tasks.mrcr_models.batch_lines import RESPONSE_COLUMNS, Columns, Result, has_value, results_in

_PREFIX_COLUMNS = ("prefix", "random_string_to_prepend")
_ID_COLUMNS = ("custom_id", "key", "recordid", "id")
_KNOWN_COLUMNS = ("response", *_PREFIX_COLUMNS, *_ID_COLUMNS, *RESPONSE_COLUMNS, "queries")
_ROW_ID = re.compile(r"\d+n-[\w-]+")
_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")

logger = logging.getLogger(__name__)


class Content(NamedTuple):
    """What tells one of DeepMind's rows from the others, where a record repeats its columns."""

    question: str
    answer: str
    chars: int


class Key(NamedTuple):
    """What a record says of its row. It has at least one of these."""

    id: str | None = None
    """A row's id, with or without the hash that `export` adds."""
    prefix: str | None = None
    content: Content | None = None


@dataclass(frozen=True)
class Response:
    key: Key
    result: Result
    may_have_added_returns: bool = False
    """Whether its file is a CSV in which every response ends its lines with CRLF."""


def read_responses(path: Path, model: str) -> list[Response]:
    """A file's responses. A record that cannot be read is its row's error, unless none can be."""
    responses: list[Response] = []
    faults: list[str | None] = []
    without_a_row: list[str] = []
    is_csv = kind_of(path) in (".csv", ".tsv")

    def add(raw: object) -> None:
        columns = by_column_name(raw) if isinstance(raw, Mapping) else {}
        key = None
        try:
            key = _key(columns)
            responses.extend(Response(key, result) for result in results_in(columns, model, is_csv))
            faults.append(None)
        except BadRecord as error:
            fault = f"{path}, row {len(faults) + 1}: {error}."
            faults.append(fault)
            if key:
                responses.append(Response(key, InputError(fault)))
            else:
                without_a_row.append(fault)

    read_users_rows("file", path, take=add, known=_KNOWN_COLUMNS)
    if all(faults):
        raise InputError(str(faults[0]))
    if without_a_row:
        logger.warning(f"Left out {len(without_a_row):,} records that name no row. {without_a_row[0]}")
    texts = [each.result.completion for each in responses if isinstance(each.result, ModelOutput)]
    converted = is_csv and not any(map(_BARE_LINE_FEED.search, texts))
    return [replace(each, may_have_added_returns=converted) for each in responses]


def _key(columns: Columns) -> Key:
    """What tells a record's row. An id that is no row's, such as a running number, counts as none."""
    ids = (str(columns.get(name)).strip() for name in _ID_COLUMNS)
    id = next(filter(_ROW_ID.fullmatch, ids), None)
    prefixes = (str(columns[name]).strip() for name in _PREFIX_COLUMNS if has_value(columns.get(name)))
    prefix = next(prefixes, None)
    if not id and {"queries", "answer"} <= columns.keys():
        row = parse_record({"queries": columns["queries"], "answer": columns["answer"]})
        return Key(prefix=row.prefix, content=Content(row.question, row.answer, row.chars))
    if id or prefix:
        return Key(id, prefix)
    # Vertex and Bedrock repeat the request, and need no id.
    request = columns.get("request") or columns.get("modelinput")
    if question := read_question(json.dumps(request, default=str)):
        return Key(prefix=question.prefix)
    raise BadRecord(
        "it needs response, and prefix or random_string_to_prepend, or the custom_id that inspect-tasks "
        f"export gave its row; it has: {listing(columns)[:300]}"
    )
