"""Which recorded responses belong to which row."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from inspect_ai.model import ModelOutput

from inspect_tasks.core.arguments import InputError
from inspect_tasks.data.rows import Row
from inspect_tasks.providers.responses import Content, Response

_OTHER_ROWS = "They seem made for another source, seed, deal or selection, so check the -T arguments."


def match(responses: Sequence[Response], rows: Collection[Row], epochs: int) -> dict[str, list[Response]]:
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
    """Refuse responses that only an id ties to their rows, if none has its row's prefix.

    Another seed or deal has the same ids, but other prefixes.
    """
    bare = [
        (rows[id].prefix, each.result.completion)
        for id, own in found.items()
        for each in own
        if each.key.id == id
        and not each.key.prefix
        and isinstance(each.result, ModelOutput)
        and each.result.completion
    ]
    if bare and not any(prefix in text for prefix, text in bare):
        raise InputError(
            f"No recorded response holds the prefix of the row whose id it has. {_OTHER_ROWS} If they are "
            "for these rows after all, add the column prefix."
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
