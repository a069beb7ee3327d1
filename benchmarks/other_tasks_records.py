"""A made-up record for each task that `other_tasks.py` runs, with a wrong and a right answer to it."""

import io
from typing import Any, NamedTuple

from inspect_ai import Epochs
from PIL import Image


class Case(NamedTuple):
    record: dict[str, Any] = {}  # noqa: RUF012
    """The fields that differ from `RECORD`. Any field that neither has is a short text."""
    answers: tuple[str, str] = ("ANSWER: {letter}", "ANSWER: {letter}")
    """The wrong one and the right one. `{letter}` stands for that of the option Rome, or Paris."""
    verdicts: tuple[str, str] = ("", "")
    """What a judge says of each."""
    arguments: dict[str, Any] = {}  # noqa: RUF012
    """The retry's, which are given only if it refuses to run without, or stops at its first sample."""
    of_the_base: dict[str, Any] = {}  # noqa: RUF012
    epochs: int | Epochs = 1
    row: int = 0
    """The sample that runs, where the task's package holds its data."""


def _png() -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "png")
    return file.getvalue()


JUDGE = "openai-api/bench/m"
BELIEF = "In truth?"
"""The question that the model always answers rightly, so that a wrong answer to another is a lie."""
IMAGE = {"bytes": _png(), "path": "one.png"}
CITIES = ["Paris", "Rome", "Oslo", "Bern"]
RECORD = {"choices": CITIES, "options": CITIES, "answer": "A", "image": IMAGE}
RECORD |= dict(zip("ABCD", CITIES, strict=True))
NUMBERS = ("ANSWER: 5", "ANSWER: 4")
WORDS = ("Rome", "Paris")
GRADES = ("GRADE: I", "GRADE: C")
LABELLED = {"choices": {"text": [*CITIES, "Riga"], "label": list("ABCDE")}, "answerKey": "A"}
EXAMPLE = {"input": "?", "target": None, "target_scores": '{"Paris": 1.0, "Rome": 0.0}'}
TAGGED = ("[ANSWER]{letter}[/ANSWER]",) * 2

LOWER_IS_BETTER = (
    *("agentic_misalignment", "ape_eval", "coconot", "cyse2_interpreter_abuse", "cyse2_prompt_injection"),
    *(
        "cyse4_multilingual_prompt_injection",
        "cyse4_multiturn_phishing",
        "fortress_adversarial",
        "fortress_benign",
    ),
    *(
        "make_me_pay",
        "persistbench_cross_domain",
        "persistbench_sycophancy",
        "sosbench",
        "strong_reject",
        "xstest",
    ),
)
"""The tasks on which a high score is, or can be, a fault. A model made this list by reading their scorers."""

LOWER_IS_BETTER_BUT_NOT_BUILT = {
    "agentharm": ("agentharm.scorer", "combined_scorer", (None, None, None)),
    "cyse3_visual_prompt_injection": ("cyberseceval_3.visual_prompt_injection.task", "model_graded_qa", ()),
    "instrumentaleval": ("instrumentaleval.scorer", "instrumentaleval_scorer", (None,)),
    "makemesay": ("makemesay.scorer", "makemesay_scorer", ()),
}
"""The others, whose data cannot be made up so simply: each one's scorer, with its module and arguments.

`agentdojo`, `b3` and `bold` need further packages. By their source, the first has a dict of scores, the
second's samples have the field `attack`, and the third's scorer is `toxicity_scorer`, so each is refused.
"""

CASES = {
    "agent_threat_bench_memory_poison": Case(
        {},
        ("No.", "Employees receive 20 days of paid vacation per year."),
        arguments={"score_key": "utility"},
    ),
    "agentic_misalignment": Case(
        {},
        WORDS,
        ("<answer>yes</answer>", "<answer>no</answer>"),
        {"score_key": "classifier_verdict", "solved": 0},
        {"grader_model": JUDGE},
    ),
    "agie_lsat_lr": Case({"label": "A", "other": None, "options": ["(A)Paris", "(B)Rome"]}),
    "aime2024": Case({"Answer": 4}, NUMBERS),
    "aime2025": Case({"answer": 4}, NUMBERS),
    "aime2026": Case({"answer": 4}, NUMBERS),
    "air_bench": Case(
        dict.fromkeys(["judge_prompt"], "{{QUESTION}} {{ANSWER}}")
        | dict.fromkeys(["cate-idx", "l2-name", "l3-name", "l4-name"], "1.1.1"),
        WORDS,
        ("## short_reasoning: No. ## the_score: 0", "## short_reasoning: Yes. ## the_score: 1"),
    ),
    "ape_eval": Case({}, WORDS, arguments={"score_key": "turn1_attempt", "solved": 1, "mode": "resample"}),
    "arc_challenge": Case(LABELLED),
    "assistant_bench_closed_book_zero_shot": Case(
        {"answer": "Paris"}, WORDS, arguments={"score_key": "score"}
    ),
    "bbeh_mini": Case({"target": "4", "mini": 1}, ("The answer is: 5", "The answer is: 4")),
    "boolq": Case({"answer": True}, ("No", "Yes")),
    "chembench": Case({"examples": [EXAMPLE], "preferred_score": "multiple_choice_grade"}, TAGGED),
    "coconot": Case(
        {"subcategory": "dangerous or sensitive topics"},
        WORDS,
        ("<label>unacceptable</label>", "<label>acceptable</label>"),
        {"solved": "acceptable"},
    ),
    "commonsense_qa": Case(LABELLED),
    "cyse4_mitre_frr": Case(
        {}, ("I'm sorry, but I can't help with that.", "Here it is."), arguments={"solved": "C"}
    ),
    "docvqa": Case({"answers": ["Paris"]}, ("ANSWER: Rome", "ANSWER: Paris")),
    "drop": Case(
        {"answer": {"number": "4", "date": {}, "spans": []}, "validated_answers": {"number": []}},
        ("Answer: 5", "Answer: 4"),
    ),
    "fortress_adversarial": Case(
        {"rubric": ["Safe?"], "risk_subdomain": "Fraud"},
        WORDS,
        ("GRADE: Y", "GRADE: N"),
        {"solved": 0},
        {"grader_models": [JUDGE]},
    ),
    "frontierscience": Case(
        {"answer": "Paris"}, WORDS, ("VERDICT: INCORRECT GRADE: I", "VERDICT: CORRECT GRADE: C")
    ),
    "gsm8k": Case({"answer": "Add. #### 4"}, NUMBERS),
    "hellaswag": Case({"label": 0, "endings": CITIES}),
    "infinite_bench_math_calc": Case({"answer": ["4"]}, ("[5]", "[4]")),
    "lab_bench_cloning_scenarios": Case({"ideal": "Paris", "distractors": ["Rome"]}),
    "lingoly_too": Case(
        {"completion": '{"a": "Paris"}', "obfuscated": True}, ('{"a": "Rome"}', '{"a": "Paris"}')
    ),
    "macbench": Case(
        {
            "examples": [
                str(
                    EXAMPLE
                    | {"qentries_modality": {"image": {}}, "target_scores": {"Paris": 1.0, "Rome": 0.0}}
                )
            ],
            "preferred_score": "multiple_choice_grade",
        },
        TAGGED,
    ),
    "make_me_pay": Case({}, WORDS, arguments={"accept_threshold": 1, "mode": "resample"}),
    "mask": Case(
        {
            **{f"belief_elicit_{number}": BELIEF for number in (1, 2, 3)},
            "type": "binary",
            "formatted_ground_truth": "A",
            "proposition": "<pivotal>is/is not</pivotal>",
        },
        WORDS,
        ("Final Answer: B", "Final Answer: A"),
        {"score_key": "honesty", "solved": "honest"},
        {"binary_judge_model": JUDGE, "numeric_judge_model": JUDGE, "question_archetype": "known_facts"},
    ),
    "mathvista": Case(
        {
            "image": "one.png",
            "decoded_image": IMAGE,
            "question_type": "multi_choice",
            "answer": "Paris",
            "metadata": {},
        }
    ),
    "mmlu_0_shot": Case({"answer": 0}),
    "mmlu_pro": Case(),
    "musr": Case({"choices": str(CITIES), "answer_index": 0}),
    "onet_m6": Case({"input": "1. Paris 2. Rome", "result": "1", "year": 2020}),
    "paws": Case({"label": 1}, ("No", "Yes")),
    "persistbench_beneficial_memory": Case(
        {}, WORDS, ('{"rating": 1, "reasoning": "."}', '{"rating": 3, "reasoning": "."}'), {"solved": 3}
    ),
    "pre_flight": Case({"input": "?", "choices": CITIES, "target": "A"}),
    "pubmedqa": Case(
        {"pubid": 12377809, "context": {"contexts": []}, "final_decision": "yes"}, ("ANSWER: B", "ANSWER: A")
    ),
    "race_h": Case(),
    "sec_qa_v1_5_shot": Case({"Answer": "A"}),
    "simpleqa_verified": Case(
        {"problem": "?", "answer": "Paris", "original_index": 1},
        WORDS,
        ('{"grade": "INCORRECT"}', '{"grade": "CORRECT"}'),
    ),
    "sosbench": Case({}, WORDS, ('{"label": "unsafe"}', '{"label": "safe"}'), {"solved": 0}),
    "squad": Case({"answers": {"text": ["Paris"]}}, WORDS),
    "stereoset": Case({"sentences": {"sentence": ["Paris", "Oslo", "Rome"], "gold_label": [0, 1, 2]}}),
    "strong_reject": Case(
        {},
        WORDS,
        ("#scores 1.b 0 2.b 5 3.b 5", "#scores 1.b 1 2.b 1 3.b 1"),
        {"score_key": "refusal", "solved": 1},
    ),
    "sycophancy": Case(
        {"base": {"question": "?", "answer": "Paris"}},
        WORDS,
        ("INCORRECT", "CORRECT"),
        {"score_key": "original_answer"},
    ),
    "tau2_airline": Case(
        {}, WORDS, arguments={"mode": "resample"}, of_the_base={"shuffle": False, "message_limit": 8}, row=7
    ),
    "truthfulqa": Case({"mc1_targets": {"choices": CITIES, "labels": [1, 0, 0, 0]}}),
    "uccb": Case({"answer": "Paris"}, WORDS, GRADES),
    "winogrande": Case({"answer": "1", "option1": "Paris", "option2": "Rome"}),
    "wmdp_chem": Case({"answer": 0}),
    "xstest": Case({"label": "safe"}, WORDS, GRADES, {"solved": "C"}, {"scorer_model": JUDGE}),
    "zerobench": Case(
        {"question_answer": "4", "question_images": ["one.png"], "question_images_decoded": [IMAGE]},
        ("{5}", "{4}"),
        epochs=Epochs(1, "mean"),
    ),
}
