"""What one record in a file of responses says: a plain one, or a line of a batch's output."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from inspect_ai.model import ModelOutput

from inspect_tasks.inputs.arguments import as_integer, listing
from inspect_tasks.logs.mrcr_records import EMPTY_CELL
from inspect_tasks.model_calls.replies import Body, http_status, words_of
from inspect_tasks.model_calls.reply_kinds import as_output, classify
from inspect_tasks.mrcr_data.files.parsing import BadRecord
from inspect_tasks.mrcr_models.bodies import choices_in, stop_reason_of, usage_of

Columns = Mapping[str, Any]
"""A record's values, under names in lower case."""

RESPONSE_COLUMNS = ("response", "prediction", "modeloutput")

# How R, pandas, databases and spreadsheets write a cell that has no value, or has lost it.
_NO_VALUE = re.compile(
    r"n/?a|#n/a|<na>|nan|none|null|[(\[]null[)\]]|\\N|#(value!|name\?|ref!|num!|null!|error!)", re.IGNORECASE
)
_NO_ERROR = ("false", "0", "0.0")
_PRINTED_REPLY = re.compile(r"""\{.*['"](choices|candidates)['"]: ?\[""", re.DOTALL)


class RecordedError(Exception):
    """A failure that a file records, with the attributes by which a live one is classified."""

    def __init__(self, body: object, status_code: int | None = None) -> None:
        super().__init__(f"The recorded request failed: {words_of(body) or body}")
        self.body = body
        self.status_code = status_code


Result = ModelOutput | Exception
"""Once it is classified: an answer, an overflow or a block is an output, and a failure an error."""


def results_in(columns: Columns, model: str, is_csv: bool) -> list[Result]:
    """A record's result, or one for each of its choices; none if it has no response and no reason for that.

    Raises `BadRecord` if it cannot be read.
    """
    try:
        return _results(columns, model, is_csv)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = " ".join(repr(error).split())[:200]
        raise BadRecord(f"its reply is not in the format of OpenAI or another provider: {cause}") from None


def has_value(cell: object) -> bool:
    """Whether a cell holds anything but a way of writing that it does not."""
    if isinstance(cell, str):
        return bool(cell.strip()) and not _NO_VALUE.fullmatch(cell.strip())
    return cell is not None and not (isinstance(cell, float) and math.isnan(cell))


def _results(columns: Columns, model: str, is_csv: bool) -> list[Result]:
    name = next((name for name in RESPONSE_COLUMNS if name in columns), "")
    response = columns.get(name)
    if not name and isinstance(columns.get("result"), dict):
        return _of_anthropics_line(columns["result"], model)
    if error := _error_in(columns, response):
        return [_classified(_recorded_error(error, response), model)]
    if not name:
        raise BadRecord(f"it needs response or error; it has: {listing(columns)[:300]}")
    if not isinstance(response, dict):
        return _of_a_plain_record(response, columns, model, is_csv)
    # OpenAI and vLLM wrap the body, and the others do not.
    body = response.get("body", response)
    if body.get("error") or (_status_in(response) or 200) >= 400:
        return [_classified(RecordedError(body, _status_in(response)), model)]
    return _of_a_body(body, model)


def _of_a_body(body: Body, model: str) -> list[Result]:
    return [_classified(choice.output, model, choice.body) for choice in choices_in(body, model)]


def _of_anthropics_line(result: Body, model: str) -> list[Result]:
    if result["type"] == "succeeded":
        return _of_a_body(result["message"], model)
    if result["type"] != "errored":
        return [RecordedError(f"The batch was {result['type']} before this request ran.")]
    # A line has no HTTP status. Only an error in the request itself can be an overflow or a block.
    error = result["error"]["error"]
    in_the_request = error["type"] in ("invalid_request_error", "request_too_large")
    return [_classified(RecordedError(error, 400 if in_the_request else 503), model)]


def _error_in(columns: Columns, response: object) -> object:
    """The error that a record has in place of a reply, if any."""
    error = columns.get("error")
    if error and has_value(error) and str(error).strip().lower() not in _NO_ERROR:
        return error
    status = columns.get("status")
    is_vertexs = response == {} or (response is None and columns.keys() & {"request", "processed_time"})
    if not (is_vertexs and status and isinstance(status, str)):
        return None
    # Its text is the status, and then often the error's body.
    with suppress(ValueError):
        return json.loads(status[status.index("{") :])
    return status


def _recorded_error(error: object, response: object) -> RecordedError:
    code = error.get("code") if isinstance(error, dict) else None
    if isinstance(code, int) and code < 100:
        return RecordedError(error, http_status(code))
    return RecordedError(error, _status_in(response))


def _status_in(response: object) -> int | None:
    fields = response if isinstance(response, dict) else {}
    return as_integer(fields.get("status_code", fields.get("statusCode")))


def _of_a_plain_record(response: object, columns: Columns, model: str, is_csv: bool) -> list[Result]:
    finish = columns["finish_reason"].strip() if has_value(columns.get("finish_reason")) else ""
    text = _text(response, is_csv)
    if text is None and not finish:
        return []
    body = {"choices": [{"finish_reason": finish}]}
    output = ModelOutput.from_content(model, text or "", stop_reason_of(body))
    if isinstance(columns.get("usage"), dict):
        output.usage = usage_of(columns["usage"])
    if is_csv and not text and output.stop_reason == "stop":
        output.metadata = {EMPTY_CELL: True}
    return [_classified(output, model, body)]


def _text(response: object, is_csv: bool) -> str | None:
    """A plain record's response; None if it has none. Only a CSV file must write that as a text."""
    if not isinstance(response, str):
        if has_value(response):
            raise BadRecord(f"response is {response!r:.40}, where text is needed")
        return None
    if is_csv and _NO_VALUE.fullmatch(response.strip()):
        return None
    if _PRINTED_REPLY.match(response):
        raise BadRecord(
            "response is a server's whole reply, written as text. Give the batch's own JSON Lines file, or "
            "put only the model's text there"
        )
    return response


def _classified(result: Result, model: str, body: Body | None = None) -> Result:
    """A result once it is classified. A failure becomes an error, which no one tries again."""
    classified = classify(result, body)
    if classified.kind != "failure":
        return as_output(classified, model, result, body)
    return result if isinstance(result, Exception) else RecordedError(classified.said, classified.status)
