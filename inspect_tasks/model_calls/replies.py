"""Finds a server's words, status and finish reason in the shapes that providers give them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Body = dict[str, Any]
"""A server's reply, as Inspect logs it with a model call."""

# A body's other fields may echo the request, whose text must not be taken for the server's.
_WORD_FIELDS = {
    *("error", "errors", "message", "msg", "code", "type", "detail", "details", "loc", "metadata", "raw"),
    *("base_resp", "status_msg", "violations", "quotametric", "quotavalue", "errormessage"),
}
_STATUS_FIELDS = ("status_code", "code", "HTTPStatusCode", "errorCode")
_HTTP_STATUS_OF_GRPC = {3: 400, 4: 504, 5: 404, 7: 403, 8: 429, 9: 400, 13: 500, 14: 503, 16: 401}


def words_of(*sources: object) -> str:
    """The server's words in the first of these errors and bodies that has any."""
    return next(filter(None, map(_words, _bodies(sources))), "")


def status_of(*sources: object) -> int | None:
    """The HTTP status in the first of these errors and bodies that has a failure's."""
    errors = [cause for source in sources for cause in causes_of(source)]
    return next(filter(None, map(_status, [*errors, *_bodies(sources)])), None)


def http_status(grpc_code: int) -> int:
    """The HTTP status that means the same as a gRPC code, which Gemini's batches give."""
    return _HTTP_STATUS_OF_GRPC.get(grpc_code, 500)


def first_choice(body: Body) -> Body:
    choices = body.get("choices") or body.get("candidates")
    first = choices[0] if choices and isinstance(choices, list) else None
    return first if isinstance(first, dict) else {}


def finish_reason(body: Body) -> str:
    """The server's own finish reason, or an empty text. Inspect turns unknown ones into a normal end."""
    choice = first_choice(body)
    found = [choice.get("finish_reason"), choice.get("finishReason")]
    found += [body.get("stop_reason"), body.get("stopReason")]
    if body.get("object") == "response":
        found += [(body.get("incomplete_details") or {}).get("reason"), body.get("status")]
    return next((reason for reason in found if reason and isinstance(reason, str)), "")


def causes_of(error: object) -> Iterator[BaseException]:
    while isinstance(error, BaseException):
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__


def _bodies(sources: tuple[object, ...]) -> Iterator[object]:
    """Each source, with an error replaced by what it holds. `str(error)` can hold the prompt."""
    for source in sources:
        causes = list(causes_of(source))
        if not causes:
            yield source
        yield from map(_sagemakers_container, causes)
        for name in ("body", "details", "response", "message", "provider_message"):
            yield from (getattr(cause, name, None) for cause in causes)
        yield from map(_gemini_batch_line, causes)


def _sagemakers_container(error: BaseException) -> Body | None:
    """What the model's own server said, which SageMaker passes on inside a 424 among words of its own."""
    response = getattr(error, "response", None)
    if not (isinstance(response, dict) and "OriginalStatusCode" in response):
        return None
    return {"message": response.get("OriginalMessage"), "code": response["OriginalStatusCode"]}


def _gemini_batch_line(error: BaseException) -> Body | None:
    """The body of a failed line in a Gemini batch, which Inspect raises as a bare text with a gRPC code."""
    if type(error) is not RuntimeError:
        return None
    line = re.fullmatch(r"(.*) \(code: (\d+)\)", str(error), re.DOTALL)
    return {"message": line[1], "code": http_status(int(line[2]))} if line else None


def _words(body: object) -> str:
    if isinstance(body, dict):
        body = [value for name, value in body.items() if str(name).lower() in _WORD_FIELDS]
    if isinstance(body, list):
        return " ".join(dict.fromkeys(filter(None, map(_words, body))))
    if not isinstance(body, str):
        return ""
    # Gateways, and some clients, pass a body on as text.
    with suppress(ValueError, RecursionError):
        if body.startswith("{") and (inner := _words(json.loads(body))):
            return inner
    # The rest of a proxy's HTML page is styling and stock text.
    title = re.search(r"<title>([^<]+)</title>", body, re.IGNORECASE)
    return title[1].strip() if title else body


def _status(source: object) -> int | None:
    if isinstance(source, str):
        # An SDK's message, which is all that is left of an error that Inspect turned into an output.
        stated = re.match(r"(?:error code: )?([45]\d\d) ", source, re.IGNORECASE)
        return int(stated[1]) if stated else None
    if not isinstance(source, dict):
        source = {name: getattr(source, name, None) for name in _STATUS_FIELDS}
    for name in _STATUS_FIELDS:
        code = str(source.get(name))
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
    inner = source.get("error") or source.get("ResponseMetadata")
    return _status(inner) if inner else None
