"""A server that cuts prompts in silence is found by its counts, and an honest one is not."""

from pathlib import Path
from random import Random

import pytest

from inspect_tasks import with_retry
from inspect_tasks.logs.truncation import Counted
from inspect_tasks.model_calls.tokens import is_far_below
from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.rows import CHARS_PER_TOKEN
from support.chat import Request
from support.evals import command, metrics, report, synthetic
from support.rows import deepmind_groups, openai_record, save
from support.shared import shared
from support.truncating import (
    TRUNCATED,
    dropping_turns,
    flagged,
    honest_selections_flagged,
    real_counts,
    windows,
)


@pytest.fixture(scope="module")
def runs():
    return real_counts(shared("model_scores.csv").parent)


def keeping_the_last(tokens, first_kept=0, **usage):
    """A perfect model behind a server that drops the oldest turns until the prompt fits."""

    def answer(request):
        messages = request.body["messages"]
        while sum(len(message["content"]) for message in messages) / 4.9 > tokens:
            messages = messages[:first_kept] + messages[first_kept + 2 :]
        left = Request(request.body | {"messages": messages}, request.path)
        return left.reply(request.copy(shift=len(messages) < len(request.messages)), **usage)

    return answer


@pytest.mark.parametrize("first_kept", [0, 1], ids=["from the start", "after the examples"])
def test_rows_that_lost_whole_turns_are_doubtful_in_the_log_and_the_report(served, warnings, first_kept):
    task = synthetic("16k,32k", per_bin=30)
    tokens = {sample.id: sample.metadata["chars"] / 4.9 for sample in task.dataset}
    log = served(task, keeping_the_last(25_000, first_kept))
    (found,) = report()["runs"]
    doubtful = set(found["input_cut_rows"])
    assert {id for id in tokens if tokens[id] > 25_000} <= doubtful
    # A whole prompt that nearly fills the window cannot be told from one that lost a turn.
    assert min(tokens[id] for id in doubtful) > 21_000
    assert (found["mean"], found["at_most"]) == (None, 1)
    assert metrics(log, "ratio")["at_most"] == 1
    assert metrics(log, "outcome")["doubtful"] == len(doubtful)
    assert ["dropped part of the prompt" in warning for warning in warnings] == [True]
    assert len(synthetic("16k,32k", per_bin=30, skip=log.location).dataset) == len(doubtful)


def test_a_window_that_truncates_every_row_by_less_than_a_quarter_is_found(served):
    task = synthetic("32k", per_bin=30)
    longer = [sample.id for sample in task.dataset if 23_000 < sample.metadata["chars"] / 4.9 < 30_000]
    served(task, keeping_the_last(23_000, first_kept=1), sample_id=longer)
    assert report()["runs"][0]["input_cut_rows"] == sorted(longer)


def test_the_feedback_of_a_retry_is_counted_as_part_of_the_prompt(served):
    task = with_retry(synthetic(per_bin=12), feedback="No. " * 2000)
    served(task, lambda request: request.copy(shift=request.chars < 27_000))
    assert report()["runs"][0]["warnings"] == []


def test_with_no_usage_the_report_says_that_truncation_could_not_be_checked(served):
    served(synthetic("8k,32k", per_bin=2), keeping_the_last(9000, prompt_tokens=None))
    (found,) = report()["runs"]
    assert [(each["kind"], each["rows"]) for each in found["warnings"]] == [("unchecked", 4)]
    assert found["standings"]["graded"] == 4
    assert "truncation could not be checked" in command("report", "logs").stdout


def capped_at(most):
    return lambda request: request.reply("No.", prompt_tokens=min(round(request.chars / 4.9), most))


def test_prompts_cut_to_one_count_are_found_by_the_run_its_log_and_the_report(served, warnings):
    log = served(synthetic(per_bin=12), capped_at(5600))
    cut = sorted(sample.id for sample in log.samples if sample.output.usage.input_tokens == 5600)
    assert 3 < len(cut) < 12
    assert sum("it has counted at most 5,600 tokens" in warning for warning in warnings) == 1
    assert not any("input_cut" in sample.scores["outcome"].metadata["troubles"] for sample in log.samples)
    assert report()["runs"][0]["input_cut_rows"] == cut
    assert metrics(log, "outcome")["doubtful"] == len(cut)


def test_the_questions_of_one_conversation_are_flagged_only_if_all_count_alike(served):
    task = mrcr(save(deepmind_groups(subjects=12), Path("rows.csv")))
    tokens = round(task.dataset[0].metadata["chars"] / 4.9)
    for folder, most, rows in (("cut", tokens - 100, 24), ("whole", tokens + 100, 0)):
        served(task, capped_at(most), log_dir=folder)
        assert len(report(folder)["runs"][0]["input_cut_rows"]) == rows


def test_a_real_tokenizer_seldom_counts_all_of_a_conversations_questions_alike(o200k):
    rng = Random(0)
    letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
    wrongly = 0
    for _ in range(1000):
        subjects = ["poem", "riddle", "song", "story", "social media post"]
        questions = [
            f"Prepend {''.join(rng.choices(letters, k=12))} to the first {each}" for each in subjects
        ]
        rows = [Counted("one", text, len(text), 9000 + len(o200k.encode(text))) for text in questions]
        wrongly += bool(flagged(rows))
    assert wrongly <= 3


@pytest.mark.parametrize("spread", [0, 2])
def test_rows_of_nearly_equal_length_may_tie(spread):
    rng = Random(0)
    for _ in range(100):
        sizes = [(1500 + rng.randint(0, 120), 300 + rng.randint(0, spread)) for _ in range(60)]
        rows = [Counted(str(at), str(at), *size) for at, size in enumerate(sizes)]
        assert not flagged(rows)


def test_real_counts_show_one_models_truncated_rows_and_no_others_whichever_bins_have_run(runs):
    for model, prompts in runs.items():
        by_length = sorted(prompts, key=lambda prompt: prompt.chars)
        found = set().union(*(flagged(by_length[:end]) for end in range(len(prompts), 0, -7)))
        highest = max(prompt.tokens for prompt in prompts)
        at_the_top = {prompt.conversation for prompt in prompts if prompt.tokens == highest}
        assert found == (at_the_top if model == TRUNCATED else set())
    assert len(flagged(runs[TRUNCATED])) == 23


def test_at_most_1_honest_selection_in_500_is_flagged(runs):
    assert honest_selections_flagged(runs, Random(0), trials=1500) <= 3


def test_at_least_95_in_100_windows_that_drop_turns_are_found_with_their_rows(runs):
    found = [len(flags & truncated) / len(truncated) for _, truncated, flags in windows(runs, Random(0), 500)]
    assert sum(share >= 0.9 for share in found) >= 0.95 * len(found)


def test_a_window_of_200k_is_found_in_the_real_rows(runs):
    prompts = runs["kimi-k2.5"]
    truncated = {prompt.conversation for prompt in prompts if prompt.tokens > 200_000}
    found = flagged(dropping_turns(prompts, 200_000, Random(0)))
    assert truncated <= found
    assert len(found - truncated) <= 5 < len(truncated)


@pytest.mark.parametrize("chars_per_token", [[4.9], [2.5, 4.9]], ids=["made to fill a size", "two languages"])
def test_rows_whose_counts_bunch_or_scatter_for_another_reason_are_seldom_flagged(chars_per_token):
    rng = Random(0)

    def prompts(size):
        for number in range(rng.choice([6, 30, 100])):
            tokens = size - rng.randrange(700 if len(chars_per_token) == 1 else size // 2)
            chars = (tokens + rng.gauss(0, 500 + 0.005 * size)) * rng.choice(chars_per_token)
            yield Counted(str(number), "", round(chars), tokens)

    assert sum(bool(flagged(list(prompts(2 ** rng.randint(14, 20))))) for _ in range(300)) <= 6


@pytest.mark.parametrize(
    "text",
    ["cell" + " " * 60, "=" * 79 + "\n", "telecommunications infrastructure responsibilities "],
    ids=["spaces", "rules", "long words"],
)
def test_text_that_takes_few_tokens_is_no_cut_and_a_cut_of_it_is_still_found(served, o200k, text):
    # With no vocabulary at hand, the product knows only the characters.
    task = mrcr(save([openai_record(texts=[f"First. {text * 200}", "Second."])], Path("rows.jsonl")))

    def counting(share):
        def answer(request):
            tokens = sum(len(o200k.encode_ordinary(content)) for _, content in request.messages)
            assert is_far_below(tokens, request.chars / CHARS_PER_TOKEN)
            return request.reply(request.copy(), prompt_tokens=round(share * tokens))

        return answer

    for share, doubtful in ((1, 0), (0.02, 1)):
        served(task, counting(share), log_dir=str(share))
        assert report(str(share))["runs"][0]["standings"]["doubtful"] == doubtful
