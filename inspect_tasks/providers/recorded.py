"""The `mrcr-recorded` model, which gives back responses that were made elsewhere."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_tasks.core.arguments import InputError, items, listing
from inspect_tasks.core.paths import users_path
from inspect_tasks.data.dialogue import read_question
from inspect_tasks.data.rows import UNRECORDED, Row
from inspect_tasks.providers.matching import match
from inspect_tasks.providers.responses import Response, read_responses
from inspect_tasks.state.running import current_run, current_sample


class Recorded(ModelAPI):
    """Gives each row the response that is recorded for it. `-M file=…` names one file or several."""

    def __init__(self, model_name: str, file: str | list[str] | None = None, **options: Any) -> None:
        super().__init__(model_name, **options)
        if file is None:
            raise InputError("mrcr-recorded needs the responses: -M file=responses.jsonl")
        self._responses = [each for path in _paths(file) for each in read_responses(path, model_name)]
        if not self._responses:
            raise InputError(f"mrcr-recorded found no response in {listing(items(file))}: each one is null.")
        self._matched: dict[str, dict[str, list[Response]]] = {}

    def responses_to(self, rows: Collection[Row]) -> dict[str, list[Response]]:
        """The responses to the running task's rows, by their id. Refuses a file that does not suit them."""
        run = current_run.get()
        key, epochs = (run.spec.eval_id, run.spec.config.epochs or 1) if run else ("", 1)
        if key not in self._matched:
            self._matched[key] = match(self._responses, rows, epochs)
        return self._matched[key]

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        run = current_run.get()
        sample = current_sample.get()
        if run and sample:
            recorded = self.responses_to(run.rows.values()).get(sample.row.id, [])[sample.epoch - 1 :]
        else:
            recorded = self._by_the_questions_prefix(input[-1].text)
        if not recorded:
            return ModelOutput.from_content(self.model_name, "").model_copy(
                update={"metadata": {UNRECORDED: True}}
            )
        response = recorded[0]
        if isinstance(response.result, Exception):
            raise response.result
        output = response.result.model_copy(deep=True)
        if response.may_have_added_returns and not (sample and "\r\n" in sample.row.answer):
            output.completion = output.message.content = output.completion.replace("\r\n", "\n")
        return output

    def _by_the_questions_prefix(self, text: str) -> list[Response]:
        """A row's response under another task than this package's, where nothing else tells the row."""
        question = read_question(text)
        found = [each for each in self._responses if question and each.key.prefix == question.prefix]
        if len({each.result.completion for each in found if isinstance(each.result, ModelOutput)}) > 1:
            raise InputError(
                f"Several responses have the prefix {found[0].key.prefix!r}. Give each record its row's id, "
                "and run inspect_tasks/mrcr."
            )
        return found


@modelapi("mrcr-recorded")
def recorded() -> type[ModelAPI]:
    return Recorded


def _paths(file: str | list[str]) -> list[Path]:
    """The files that a list, or a text with commas, names. A file's own name may have a comma too."""
    whole = users_path(",".join(map(str, items(file))))
    return [whole] if whole.exists() else [users_path(str(name).strip()) for name in items(file)]
