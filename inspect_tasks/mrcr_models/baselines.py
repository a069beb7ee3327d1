"""The `mrcr-baseline` models, which need no key and see only the prompt."""

from collections import Counter
from random import Random
from typing import Any

from anyio.lowlevel import RunVar
from inspect_ai.event import ModelEvent
from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_tasks.inputs.arguments import one_of
from inspect_tasks.model_calls.requests import model_calls
from inspect_tasks.mrcr_data.dialogue import read_dialogue, read_question
from inspect_tasks.mrcr_data.rows import Message, digest, estimated_tokens

_MODELS = ("reader", "random-needle", "random-reply")
_LOST = "I cannot find what you ask for in our conversation."


@modelapi("mrcr-baseline")
class Baseline(ModelAPI):
    """A model that answers from the prompt alone.

    `reader` finds the needle by parsing. `random-needle` picks any needle, and `random-reply` any reply.
    """

    def __init__(self, model_name: str, **options: Any) -> None:
        super().__init__(one_of("mrcr-baseline model", model_name, _MODELS), **options)
        # Inspect keeps a model from one eval() to the next, but gives each its own event loop.
        self._times_sent: RunVar[Counter[str]] = RunVar("times_sent")

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        messages = [Message(message.role, message.text) for message in input]
        prompt = digest(*(message.content for message in messages))
        times_sent = self._times_sent.get(Counter[str]())
        self._times_sent.set(times_sent)
        times_sent[prompt] += 1
        rng = Random(f"{prompt}/{times_sent[prompt] + _times_cached()}")
        text = _respond(self.model_name, messages, rng)
        output = ModelOutput.from_content(self.model_name, text)
        read = estimated_tokens(sum(len(message.content) for message in messages))
        written = estimated_tokens(len(text))
        output.usage = ModelUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)
        return output


def _times_cached() -> int:
    """How often Inspect's cache has answered this sample's current request, each time in place of a draw."""
    calls = model_calls()
    return sum(call.cache == "read" and _texts(call) == _texts(calls[-1]) for call in calls)


def _texts(call: ModelEvent) -> list[str]:
    return [message.text for message in call.input]


def _respond(model: str, messages: list[Message], rng: Random) -> str:
    questions = [read_question(content) if role == "user" else None for role, content in messages]
    asked = [question for question in questions if question is not None]
    if not asked:
        return _LOST
    question = asked[-1]
    # Feedback may repeat the question, so the conversation ends where it was asked first.
    end = questions.index(question) + 1
    dialogue = read_dialogue(messages[:end])
    turns = dialogue.turns if model == "random-reply" else dialogue.needles()
    answers = [question.prefix + turn.reply for turn in turns]
    if model == "reader":
        return answers[question.ordinal - 1] if question.ordinal <= len(answers) else _LOST
    tried = {content for role, content in messages[end:] if role == "assistant"}
    untried = [answer for answer in answers if answer not in tried]
    return rng.choice(untried or answers or [_LOST])
