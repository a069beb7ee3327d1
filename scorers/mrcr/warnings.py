"""What each warning about an MRCR run means, and what to do. docs/troubleshooting.md says more."""

from typing import Literal

from inspect_ai.log import EvalSpec
from inspect_ai.model import ModelOutput

from inspect_tasks.core.arguments import as_typed_for
from inspect_tasks.core.verdicts import server_said
from inspect_tasks.state.mrcr import SentRequest

MrcrWarning = Literal[
    "overflow",
    "blocked",
    "input_cut",
    "output_cut",
    "window_full",
    "bad_prefix",
    "in_reasoning",
    "same_response",
    "shortened",
    "no_response",
    "unrecorded",
    "empty_cell",
]

WARNINGS: dict[MrcrWarning, str] = {
    "overflow": "the model refused the prompt as too long. Leave out the bins that do not fit with "
    "-T max_context=N, or count such rows as 0 with -T on_overflow=zero.",
    "blocked": "the provider's filter blocked the prompt or the response. Ask for a model without that "
    "filter, or count such rows as 0 with -T on_overflow=zero.",
    "input_cut": "the server seems to have dropped part of the prompt without saying so. Raise the "
    "server's context size (num_ctx in Ollama), or select only the bins that fit.",
    "output_cut": "the output limit ended the response before the needle was complete. "
    "Raise --max-tokens; reasoning counts towards it.",
    "window_full": "the context window filled during the response. Give the server a larger "
    "window, or leave out the longest bin with -T max_context=N.",
    "bad_prefix": "the right needle scored 0, as the response does not start with the prefix. If "
    "reasoning or a blank line comes first, check the server's reasoning parser. "
    "Under react(), pass submit=AgentSubmit(answer_only=True). "
    "lenient_ratio scores the text after the prefix.",
    "in_reasoning": "the answer came in the reasoning field, which is not graded. Check that the server's "
    "reasoning parser suits the model, or turn it off.",
    "same_response": "different rows got one identical response, and it was graded as the model's. Read "
    "it: a proxy may be returning its errors as text.",
    "shortened": "the solver sent less than the whole conversation, so the score is not MRCR's official one. "
    "If that is not on purpose, send state.messages: state.input holds only the question.",
    "no_response": "a limit or an error ended the sample before a response arrived, so it is unscored. "
    "Check --token-limit, --message-limit and --time-limit.",
    "unrecorded": "the file of responses has none for the row or its epoch, so it is unscored. Check that "
    "the responses were made for this data and this selection.",
    "empty_cell": "the response is an empty cell of a CSV file, and is scored 0. pandas writes a missing one "
    "like that too. If it is missing, save the file as JSON Lines, or with na_rep='NaN'.",
}


def message(kind: MrcrWarning, output: ModelOutput, spec: EvalSpec | None) -> str:
    """A warning's text, with the server's words or its window from the output of a row that it touches.

    Args:
        kind: The warning.
        output: That row's.
        spec: The run's, which tells how MRCR's arguments are given. `inspect score` has none.
    """
    text = as_typed_for(spec, WARNINGS[kind]) if spec else WARNINGS[kind]
    if kind in ("overflow", "blocked"):
        return text + server_said(output.error or output.completion)
    sent = SentRequest.from_output(output)
    if kind in ("input_cut", "window_full") and sent and sent.window:
        return (
            f"{text} Ollama's window is {sent.window:,} tokens. To raise it, restart Ollama with "
            "OLLAMA_CONTEXT_LENGTH=N, or change num_ctx if the model's Modelfile sets it."
        )
    return text
