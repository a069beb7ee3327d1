"""The `mrcr-recorded` model, which gives back responses that were made elsewhere."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.core.paths import users_path
from inspect_tasks.data.dialogue import read_question
from inspect_tasks.data.files.reading import read_users_rows
from inspect_tasks.data.files.records import BadRecord, by_column_name
from inspect_tasks.data.rows import UNRECORDED

_PREFIX_COLUMNS = ("prefix", "random_string_to_prepend")
_QUESTION_CHARS = 2000


@modelapi("mrcr-recorded")
class Recorded(ModelAPI):
    """Finds each row's response by the prefix that its question asks for. `-M file=…` names the file."""

    def __init__(self, model_name: str, file: str | None = None, **options: Any) -> None:
        super().__init__(model_name, **options)
        if file is None:
            raise InputError("mrcr-recorded needs the responses: -M file=responses.jsonl")
        self._responses = read_responses(users_path(file))

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        end = input[-1].text[-_QUESTION_CHARS:]
        question = read_question(end)
        asked = [question.prefix] if question else [prefix for prefix in self._responses if prefix in end]
        longest = max(asked, key=len, default="")
        response = self._responses.get(longest)
        output = ModelOutput.from_content(self.model_name, response or "")
        if response is None:
            return output.model_copy(update={"metadata": {UNRECORDED: True}})
        return output


def read_responses(path: Path) -> dict[str, str]:
    """Responses by their prefix. A record whose response is null counts as none."""
    responses: dict[str, str] = {}

    def add(raw: object) -> None:
        prefix, response = _parse(raw)
        if response is None:
            return
        if prefix in responses and responses[prefix] != response:
            raise BadRecord(f"an earlier row has a different response for the prefix {prefix!r}")
        responses[prefix] = response

    read_users_rows("file", path, take=add, known=["response", *_PREFIX_COLUMNS])
    return responses


def _parse(raw: object) -> tuple[str, str | None]:
    """A row's prefix and its response."""
    columns = by_column_name(raw) if isinstance(raw, Mapping) else {}
    prefix = next((columns[name] for name in _PREFIX_COLUMNS if columns.get(name)), None)
    if prefix is None or "response" not in columns:
        names = listing(columns)[:300]
        raise BadRecord(f"it needs response, and prefix or random_string_to_prepend; it has: {names}")
    if not isinstance(columns["response"], str | None):
        raise BadRecord(f"response is {columns['response']!r:.40}, where text is needed")
    return str(prefix).strip(), columns["response"]
