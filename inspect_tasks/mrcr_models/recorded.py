"""The `mrcr-recorded` model, which gives each row the response that was made for it elsewhere."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_tasks.inputs.arguments import InputError, items, listing
from inspect_tasks.inputs.paths import users_path
from inspect_tasks.logs.mrcr_records import UNRECORDED
from inspect_tasks.mrcr_data.rows import Row
from inspect_tasks.mrcr_models.responses import Content, Response, read_responses
from inspect_tasks.mrcr_run.live_run import current_sample, live_run

_OTHER_ROWS = "They seem made for another source, seed, deal or selection, so check the -T arguments."
_MOST_SUSPECTS = 0.02

logger = logging.getLogger(__name__)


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
        spec = live_run().spec
        if spec.eval_id not in self._matched:
            self._matched[spec.eval_id] = _match(self._responses, rows, spec.config.epochs or 1)
        return self._matched[spec.eval_id]

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        sample = current_sample.get()
        if sample is None:
            raise InputError("mrcr-recorded answers only the samples of inspect_tasks/mrcr.")
        recorded = self.responses_to(live_run().rows.values()).get(sample.row.id, [])[sample.epoch - 1 :]
        if not recorded:
            return ModelOutput.from_content(self.model_name, "").model_copy(
                update={"metadata": {UNRECORDED: True}}
            )
        response = recorded[0]
        if isinstance(response.result, Exception):
            raise response.result
        output = response.result.model_copy(deep=True)
        if response.may_have_added_returns and "\r\n" not in sample.row.answer:
            output.completion = output.message.content = output.completion.replace("\r\n", "\n")
        return output


@modelapi("mrcr-recorded")
def recorded() -> type[ModelAPI]:
    return Recorded


def _paths(file: str | list[str]) -> list[Path]:
    """The files that a list, or a text with commas, names. A file's own name may have a comma too."""
    whole = users_path(",".join(map(str, items(file))))
    return [whole] if whole.exists() else [users_path(str(name).strip()) for name in items(file)]


def _match(responses: Sequence[Response], rows: Collection[Row], epochs: int) -> dict[str, list[Response]]:
    """Each row's responses by its id, one for each epoch. Raises an error where that cannot be told."""
    by_id = {row.id: row for row in rows} | {row.custom_id: row for row in rows}
    by_content = {Content(row.question, row.answer, row.chars): row for row in rows}
    by_prefix = {row.prefix: row for row in rows}
    rows_with_prefix = Counter(row.prefix for row in rows)
    found: defaultdict[str, list[Response]] = defaultdict(list)
    for response in responses:
        id, prefix, content = response.key
        if id:
            row = by_id.get(id)
        elif content:
            row = by_content.get(content)
        else:
            row = by_prefix.get(prefix or "")
            if row and (rows_with_prefix[row.prefix] > 1 or _may_be_anothers(row, found[row.id])):
                raise InputError(
                    f"Several rows may have the prefix {row.prefix!r}, so it does not tell whose a response "
                    f"is. Give each record its row's id, such as {row.id}, or the custom_id from "
                    "inspect-tasks export."
                )
        if row and prefix in (None, row.prefix):
            found[row.id].append(response)
    if not found:
        raise InputError(
            f"None of the {len(responses):,} recorded responses is for a selected row. {_OTHER_ROWS}"
        )
    _check_bare_ids(found, by_id)
    return {id: _one_for_each_epoch(id, own, epochs) for id, own in found.items()}


def _may_be_anothers(row: Row, earlier: Sequence[Response]) -> bool:
    """Whether a response with a row's prefix may be for a row that is not selected.

    In DeepMind's format, a prefix that comes again is more likely another row's than another epoch's.
    """
    return row.may_share_prefix or (row.format == "deepmind" and bool(earlier))


def _check_bare_ids(found: dict[str, list[Response]], rows: dict[str, Row]) -> None:
    """Refuse responses that only an id ties to their rows, if they seem to be for other data.

    Another seed or deal has the same ids, but other prefixes.
    """
    bare = [
        (rows[id], each.result.completion.lstrip())
        for id, own in found.items()
        for each in own
        if each.key.id == id
        and not each.key.prefix
        and isinstance(each.result, ModelOutput)
        and each.result.completion
    ]
    remedy = f"{_OTHER_ROWS} If they are for these rows after all, add the column prefix."
    if bare and not any(row.prefix in text for row, text in bare):
        raise InputError(f"No recorded response holds the prefix of the row whose id it has. {remedy}")
    # By the prefix, as a model may copy the same one from the prompt's example into many responses.
    suspects = {text[: len(row.prefix)]: row.id for row, text in bare if _has_another_prefix(text, row)}
    if suspects:
        said = (
            f"{len(suspects):,} of {len(bare):,} recorded responses begin with another prefix than their "
            f"row's, such as that for {next(iter(suspects.values()))}."
        )
        if len(suspects) > max(1, _MOST_SUSPECTS * len(bare)):
            raise InputError(f"{said} {remedy}")
        logger.warning(f"{said} They score 0. Check that they were made for these rows.")


def _has_another_prefix(text: str, row: Row) -> bool:
    """Whether a response begins with random letters and digits that are no miscopy of its row's prefix."""
    start = text[: len(row.prefix)]
    is_a_word = start.isalpha() and (start[1:].islower() or start.isupper())
    is_well_formed = len(start) == len(row.prefix) and start.isascii() and start.isalnum() and not is_a_word
    return (
        is_well_formed and row.prefix not in text and SequenceMatcher(None, start, row.prefix).ratio() < 0.5
    )


def _one_for_each_epoch(id: str, responses: list[Response], epochs: int) -> list[Response]:
    """A row's responses in their order. A failure comes last, as a later batch may have made up for it."""
    results = [each for each in responses if isinstance(each.result, ModelOutput)]
    failures = [each for each in responses if not isinstance(each.result, ModelOutput)]
    texts = {each.result.completion for each in responses if isinstance(each.result, ModelOutput)}
    if len(results) > epochs and len(texts) > 1:
        raise InputError(
            f"The row {id} has {len(results)} recorded responses, which differ. Pass --epochs {len(results)} "
            "to grade each."
        )
    return results + failures
