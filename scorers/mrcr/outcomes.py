"""The scorer that explains an MRCR score."""

import logging

from inspect_ai.scorer import Score, Scorer, Target, frequency, scorer
from inspect_ai.solver import TaskState

from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.scorers.mrcr.response import explain, no_response
from inspect_tasks.state.mrcr import Haystack, SentRequest

_NO_RESPONSE = "no response"
_WARNINGS = {
    Outcome.OVERFLOW: "the model refused the prompt as too long. Leave out the bins that do not fit with "
    "-T max_context=N, or count such rows as 0 with -T on_overflow=zero.",
    Outcome.INPUT_CUT: "the server seems to have dropped part of the prompt without saying so. Raise the "
    "server's context size (num_ctx in Ollama), or select only the bins that fit.",
    Outcome.OUTPUT_CUT: "the output limit ended the response before the needle was complete. "
    "Raise --max-tokens; reasoning counts towards it.",
    Outcome.BAD_PREFIX: "the right needle scored 0, as the response does not start with the prefix. If "
    "reasoning or a blank line comes first, check the server's reasoning parser. "
    "lenient_ratio scores the text after the prefix.",
    _NO_RESPONSE: "a limit or an error ended the sample before a response arrived, so it is unscored. "
    "Check --token-limit, --message-limit and --time-limit.",
}

logger = logging.getLogger(__name__)


@scorer(metrics=[frequency(Outcome)])
def outcome() -> Scorer:
    """A label and an explanation for each MRCR response. Warns once of each kind of set-up fault."""
    warned: set[tuple[str, str]] = set()

    async def score(state: TaskState, target: Target) -> Score:
        haystack, sent = Haystack.load(state), SentRequest.from_output(state.output)
        missing = no_response(state, haystack)
        found = missing or explain(state, target, haystack)
        kind = _NO_RESPONSE if missing and missing.outcome == Outcome.OTHER else found.outcome
        if kind in _WARNINGS and (str(state.model), kind) not in warned:
            warned.add((str(state.model), kind))
            logger.warning(f"MRCR {kind} with {state.model}, first in {state.sample_id}: {_WARNINGS[kind]}")
        return Score(
            value=found.outcome.value,
            explanation=found.explanation,
            metadata={"returned": found.returned, "tools": bool(state.tools or (sent and sent.tools))},
        )

    return score
