"""A report's figures, as its JSON gives them. docs/report.md describes the fields."""

from typing import Literal, NotRequired, TypedDict

from pydantic import JsonValue

from inspect_tasks.logs.standings import Standing

Stopper = Literal["answer key", "verifier", "nothing"]
"""What may stop a loop before its last attempt. The answer key is the deciding score."""


class Interval(TypedDict):
    mean: float | None
    low: float | None
    high: float | None


class RunWarning(TypedDict):
    kind: str
    rows: int
    message: str


class Usage(TypedDict):
    """The tokens that were paid for. The cached ones are part of the input, and reasoning of the output."""

    input_tokens: int
    cached_tokens: int
    output_tokens: int
    reasoning_tokens: int


class Provenance(TypedDict):
    """What must be published with a number."""

    label: str
    model: str
    answered_by: list[str]
    """The models that the replies of MRCR name."""
    data: str
    selection: dict[str, JsonValue]
    settings: dict[str, JsonValue]
    tools: bool
    status: str
    partial: bool
    errors: int
    task_version: int | str
    log: str
    logs: list[str]
    base_url: str | None
    tags: list[str]
    cost: float | None
    """The dollars that its outputs cost to make, also those that came from Inspect's cache."""
    paid: float | None
    usage: Usage


class Summary(Interval):
    """MRCR's score over some rows: a whole run, a cell, or the bins up to 128k."""

    lenient: float | None
    scored: int
    selected: int
    standings: dict[Standing, int]


class Cell(Summary):
    needles: int
    bin: str
    warnings: list[str]
    """The kinds of the run's warnings that touch this cell's rows."""


class PublishedAnswers(TypedDict):
    """How often a wrong needle in a dealt run is the published answer."""

    wrong_needles: int
    published: int
    by_chance: float
    p_value: float


class Ordinal(Interval):
    """The score on the questions that ask for one of the needles."""

    needles: int
    ordinal: int
    scored: int


class PublishedQuestions(Summary):
    """An `every_needle` run's figures on the published questions alone."""

    official: bool
    cells: list[Cell]
    to_128k: dict[str, Summary]
    auc: dict[str, dict[str, float]]


class MrcrRun(Provenance, Summary):
    task: Literal["mrcr"]
    official: bool
    warnings: list[RunWarning]
    cells: list[Cell]
    to_128k: dict[str, Summary]
    auc: dict[str, dict[str, float]]
    ordinals: list[Ordinal]
    published_questions: PublishedQuestions | None
    outcomes: dict[str, int]
    input_cut_rows: list[str]
    deal: int | None
    published_answers: PublishedAnswers | None
    search: bool
    threshold: float
    effective_context: dict[str, int]
    effective_context_exact: dict[str, bool]
    """False where the length is only a lower bound."""


class AttemptFigures(Interval):
    """The figures of a retry's nth attempt. The interval is of the share solved after it."""

    attempt: int
    elimination: float | None
    guessing: float | None
    made: int
    mean_tokens: int | None
    tokens: int
    feedback_tokens: int
    spent: float | None
    """The mean tokens that a sample has cost by now, with the checks and feedback that led here."""
    any_solved: float | None
    majority: float | None


class Gain(TypedDict):
    """The share solved after the last attempt minus that after the first, paired by row."""

    difference: float
    low: float
    high: float


class Reward(TypedDict):
    """The mean reward that a retry would have had with this penalty and this many attempts."""

    penalty: float
    max_attempts: int
    reward: float | None


class Changes(TypedDict):
    """How attempts differ from the one before, and how often a verifier differs from the deciding score."""

    retries: int
    repeated: int
    worse: int
    right_to_wrong: int
    wrong_to_right: int
    verified: int
    false_accepts: int
    false_rejects: int


class RetryRun(Provenance, Interval, Changes):
    """The figures of a retry. The interval is of the reward."""

    task: Literal["retry"]
    warnings: list[RunWarning]
    scored: int
    selected: int
    tokens: int
    attempts: list[AttemptFigures]
    gain: Gain | None
    stopped_by: Stopper
    why_no_majority: str | None
    stops: dict[str, int]
    rewards: list[Reward]


Run = MrcrRun | RetryRun


class Comparison(TypedDict):
    """Run `a` minus run `b` in one measure, over the `rows` that both scored."""

    a: str
    b: str
    measure: str
    difference: float
    low: float
    high: float
    rows: int
    tokens: NotRequired[int]
    needles: NotRequired[int]
    bin: NotRequired[str]
