"""What each warning about an MRCR run means, and what to do. docs/troubleshooting.md says more."""

from collections.abc import Iterable
from typing import Literal

from inspect_ai.model import ModelOutput

from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.mrcr_records import OutcomeRecord, SentRequest
from inspect_tasks.model_calls.reply_kinds import server_said

MrcrWarning = Literal[
    "overflow",
    "blocked",
    "input_cut",
    "output_cut",
    "window_full",
    "bad_prefix",
    "in_reasoning",
    "control_token",
    "same_response",
    "no_usage",
    "unchecked",
    "shortened",
    "no_response",
    "unrecorded",
    "empty_cell",
]

ADVICE: dict[MrcrWarning, str] = {
    "overflow": "the server refused the prompt as too long. Give it a larger context window, or leave out "
    "the length bins that do not fit with -T max_context=N.",
    "blocked": "the provider's filter blocked the prompt or the response. Ask for a model without that "
    "filter.",
    "input_cut": "the server seems to have dropped part of the prompt without saying so. Raise the "
    "server's context window, or select only the length bins that fit.",
    "output_cut": "the output limit ended the response before the needle was complete. "
    "Set a higher --max-tokens; reasoning counts towards it.",
    "window_full": "the context window filled during the response. Give the server a larger "
    "window, or leave out the longest bin with -T max_context=N.",
    "bad_prefix": "the model copied the right reply but scored 0, as it did not begin with the random prefix "
    "that the prompt asks for. If reasoning or a blank line comes first, check the server's reasoning "
    "parser. The log's lenient_ratio is the score if text before the prefix is forgiven.",
    "in_reasoning": "the answer came in the reasoning field, which is not graded. Check that the server's "
    "reasoning parser suits the model, or turn it off.",
    "control_token": "the server left a control token of the chat template in the response, where it lowers "
    "the score. Check the server's chat template, its stop tokens and its reasoning parser.",
    "same_response": "different rows got the same response. Read it: a proxy may be returning its errors "
    "as text.",
    "no_usage": "the response copies nothing in the conversation and came with no token counts, which other "
    "responses have. Read it: a proxy may have returned an error as text.",
    "unchecked": "no count of the prompt's tokens came with the response, so truncation could not be "
    "checked. Make sure that the server's context window holds the longest bin, or have it report its usage.",
    "shortened": "the solver sent less than the whole conversation, so the score is not MRCR's official one. "
    "If that is not on purpose, send state.messages: state.input holds only the question.",
    "no_response": "a limit or an error ended the sample before a response arrived, so it is unscored. "
    "Check --token-limit, --message-limit and --time-limit.",
    "unrecorded": "the file of responses has none for the row or its epoch, so it is unscored. Check that "
    "the responses were made for this data and this selection.",
    "empty_cell": "the response is an empty cell of a CSV file, which is how a missing one is written, so it "
    "is unscored. If the model wrote nothing, save the file as JSON Lines.",
}
_NAMED_TOKENS = 5
_TRUNCATED_BY_EITHER = (
    "the response was truncated, and the server does not say whether by its own output limit or by a full "
    "context window. Set a higher --max-tokens. If that changes nothing, give the server a larger window, or "
    "leave out the longest bin with -T max_context=N."
)


def advice(kind: MrcrWarning, outcomes: Iterable[OutcomeRecord]) -> str:
    """The text of a warning about the rows that have these outcomes."""
    if kind == "output_cut" and any(outcome.is_truncated_by_limit_or_window for outcome in outcomes):
        return _TRUNCATED_BY_EITHER
    if kind == "control_token":
        tokens = sorted({outcome.control_token for outcome in outcomes if outcome.control_token})
        return f"{ADVICE[kind]} It left {listing(tokens[:_NAMED_TOKENS])} there."
    return ADVICE[kind]


def from_the_server(kind: MrcrWarning, output: ModelOutput) -> str:
    """A sentence to end a warning with: the server's words or its window, if a row's output has them."""
    if kind in ("overflow", "blocked"):
        return server_said(output.error or output.completion)
    sent = SentRequest.of(output)
    if kind == "window_full" and sent and sent.window:
        return f" The server's context window is {sent.window:,} tokens."
    return ""
