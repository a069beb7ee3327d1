"""Two verifiers that do not see the target. Name one as `-T verifier=examples/verifiers.py@judge`."""

from random import Random

from inspect_ai.model import get_model
from inspect_ai.scorer import Score, Scorer, Target, accuracy, model_graded_qa, scorer
from inspect_ai.solver import TaskState


@scorer(metrics=[accuracy()])
def judge() -> Scorer:
    """Asks the model in the role `grader`, or else the evaluated one, whether an answer is right."""
    template = "Question: {question}\n\nAnswer: {answer}\n\nIs this answer right? Reply with Yes or No."
    return model_graded_qa(template, grade_pattern=r"(?i)\b(yes|no)\b")


@scorer(metrics=[accuracy()])
def second_reading() -> Scorer:
    """Stands in for a judge of MRCR offline. It reads the conversation again, and errs 15% of the time."""

    async def score(state: TaskState, target: Target) -> Score:
        own = await get_model("mrcr-baseline/reader").generate(state.messages[:-1])
        agrees = own.completion == state.output.completion
        errs = Random(state.output.completion).random() < 0.15
        return Score(value=agrees != errs)

    return score
