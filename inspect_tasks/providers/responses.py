"""Reads files of recorded responses: plain ones, and the output of batch APIs."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspect_ai.model import ModelOutput

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.replies import Body, http_status, words_of
from inspect_tasks.core.verdicts import as_output, judge
from inspect_tasks.data.files.reading import read_users_rows
from inspect_tasks.data.files.records import BadRecord, by_column_name
from inspect_tasks.data.files.unpacking import UnreadableFile, kind_of
from inspect_tasks.data.rows import EMPTY_CELL
from inspect_tasks.providers.bodies import openai_usage, output_of, stop_reason_of

_PREFIX_COLUMNS = ("prefix", "random_string_to_prepend")
_ID_COLUMNS = ("custom_id", "key", "id")
_NO_ERROR = ("false", "0", "none", "null")
_ROW_ID = re.compile(r"\d+n-[\w-]+")
_PRINTED_REPLY = re.compile(r"""\{.*['"](choices|candidates)['"]: ?\[""", re.DOTALL)
_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")


class RecordedError(Exception):
    """A failure that a file records, with the attributes by which a live one is judged."""

    def __init__(self, body: object, status_code: int | None = None) -> None:
        super().__init__(f"The recorded request failed: {words_of(body) or body}")
        self.body = body
        self.status_code = status_code


Result = ModelOutput | RecordedError


@dataclass(frozen=True)
class Response:
    id: str | None
    """A row's id, with or without the hash that `export` adds."""
    prefix: str | None
    result: Result
    """As its verdict leaves it: an answer, an overflow or a block is an output, and a failure an error."""
    may_have_added_returns: bool = False
    """Whether its file is a CSV in which every response ends its lines with CRLF."""


def read_responses(path: Path, model: str) -> list[Response]:
    """A file's records. One that holds neither a response nor a reason for having none is left out."""
    responses = []
    is_csv = False
    # Reading the rows says what is wrong with such a file.
    with suppress(UnreadableFile, OSError):
        is_csv = kind_of(path) in (".csv", ".tsv")

    def add(raw: object) -> None:
        columns = by_column_name(raw) if isinstance(raw, Mapping) else {}
        id, prefix = _identity(columns)
        try:
            result = _result(columns, model, is_csv)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            cause = " ".join(repr(error).split())[:200]
            raise BadRecord(
                f"its reply is not in the format of OpenAI, Anthropic or Gemini: {cause}"
            ) from None
        if result is not None:
            responses.append(Response(id, prefix, result))

    read_users_rows("file", path, take=add, known=["response", *_PREFIX_COLUMNS, *_ID_COLUMNS])
    texts = [each.result.completion for each in responses if isinstance(each.result, ModelOutput)]
    converted = is_csv and not any(map(_BARE_LINE_FEED.search, texts))
    return [replace(each, may_have_added_returns=converted) for each in responses]


def _identity(columns: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """A record's id and prefix. An id that is no row's, such as a running number, counts as none."""
    ids = (str(columns.get(name)).strip() for name in _ID_COLUMNS)
    id = next(filter(_ROW_ID.fullmatch, ids), None)
    prefix = next((str(columns[name]).strip() for name in _PREFIX_COLUMNS if _given(columns.get(name))), None)
    if not (id or prefix) or not columns.keys() & {"response", "result", "error"}:
        raise BadRecord(
            "it needs response, and prefix or random_string_to_prepend, or the custom_id that inspect-tasks "
            f"export gave its row; it has: {listing(columns)[:300]}"
        )
    return id, prefix


def _result(columns: Mapping[str, Any], model: str, is_csv: bool) -> Result | None:
    response = columns.get("response")
    error = columns.get("error")
    if "response" not in columns and isinstance(columns.get("result"), dict):
        return _of_anthropics_line(columns["result"], model)
    if error and _given(error) and str(error).strip().lower() not in _NO_ERROR:
        return _judged(_recorded_error(error, response), model)
    if not isinstance(response, dict):
        return _of_a_plain_record(columns, model, is_csv)
    # OpenAI and vLLM wrap the body, and Gemini does not.
    body = response.get("body", response)
    if body.get("error") or (response.get("status_code") or 200) >= 400:
        return _judged(RecordedError(body, response.get("status_code")), model)
    return _judged(output_of(body, model), model, body)


def _of_anthropics_line(result: Body, model: str) -> Result:
    if result["type"] == "succeeded":
        return _judged(output_of(result["message"], model), model, result["message"])
    if result["type"] != "errored":
        return RecordedError(f"The batch was {result['type']} before this request ran.")
    # A line has no HTTP status. Only an error in the request itself can be an overflow or a block.
    error = result["error"]["error"]
    in_the_request = error["type"] in ("invalid_request_error", "request_too_large")
    return _judged(RecordedError(error, 400), model) if in_the_request else RecordedError(error, 503)


def _recorded_error(error: object, response: object) -> RecordedError:
    code = error.get("code") if isinstance(error, dict) else None
    if isinstance(code, int) and code < 100:
        return RecordedError(error, http_status(code))
    return RecordedError(error, response.get("status_code") if isinstance(response, dict) else None)


def _of_a_plain_record(columns: Mapping[str, Any], model: str, is_csv: bool) -> Result | None:
    text = columns.get("response")
    finish = columns["finish_reason"].strip() if _given(columns.get("finish_reason")) else ""
    if _is_nan(text) and (is_csv or not isinstance(text, str)):
        text = None
    if not isinstance(text, str | None):
        raise BadRecord(f"response is {text!r:.40}, where text is needed")
    if text and _PRINTED_REPLY.match(text):
        raise BadRecord(
            "response is a server's whole reply, written as text. Give the batch's own JSON Lines file, or "
            "put only the model's text there"
        )
    if text is None and not finish:
        return None
    body = {"choices": [{"finish_reason": finish}]}
    output = ModelOutput.from_content(model, text or "", stop_reason_of(body))
    usage = columns.get("usage")
    if isinstance(usage, dict) and {"prompt_tokens", "completion_tokens"} <= usage.keys():
        output.usage = openai_usage(usage)
    if is_csv and text == "" and output.stop_reason == "stop":
        output.metadata = {EMPTY_CELL: True}
    return _judged(output, model, body)


def _judged(result: Result, model: str, body: Body | None = None) -> Result:
    """A result as its verdict leaves it. A failure becomes an error, which no one tries again."""
    verdict = judge(result, body)
    if verdict.kind != "failure":
        return as_output(verdict, model, result, body)
    return result if isinstance(result, RecordedError) else RecordedError(verdict.said, verdict.status)


def _given(value: object) -> bool:
    """Whether a cell holds anything. pandas writes a missing value as null, NaN or nothing."""
    return value is not None and str(value).strip() != "" and not _is_nan(value)


def _is_nan(value: object) -> bool:
    return math.isnan(value) if isinstance(value, float) else value in ("NaN", "nan")
