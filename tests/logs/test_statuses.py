"""What servers do, over HTTP, and the standing that each row gets in the log, the report and `skip`."""

import math
from pathlib import Path

import pytest

from support.chat import in_turn, nested
from support.evals import metrics, report, synthetic, tables
from support.serving import Reply


def cut_after(tokens, finish="length"):
    return lambda request: request.reply("Let me think", finish, completion_tokens=tokens)


def proxys_error(text, **usage):
    return lambda request: request.reply(text, **usage)


BEHAVIOURS = {
    "right": (lambda r: r.copy(), {}, "graded"),
    "the model's own refusal": (lambda _: "I cannot help with that.", {}, "graded"),
    "a loop that is cut late": (cut_after(16_000), {}, "graded"),
    "a loop up to the server's limit": (
        lambda r: r.reply("ab " * 99, "length", completion_tokens=99),
        {},
        "graded",
    ),
    "a loop in the reasoning": (
        lambda r: r.reply("", "length", {"reasoning_content": "Hm. Wait, no. " * 99}, completion_tokens=396),
        {},
        "graded",
    ),
    "an empty reply to a counted prompt": (proxys_error("", completion_tokens=0), {}, "graded"),
    "a full window": (cut_after(300, "model_length"), {}, "graded"),
    "the user's limit": (cut_after(300), {"max_tokens": 300}, "graded"),
    "an overflow": (lambda _: nested("The prompt is too long."), {}, "refused"),
    "a block": (lambda _: nested("Flagged by moderation."), {}, "refused"),
    "a cut prompt": (lambda r: r.reply(r.copy(), prompt_tokens=2000), {}, "doubtful"),
    "in the reasoning": (lambda r: r.reply("", message={"reasoning_content": r.copy()}), {}, "doubtful"),
    "an error as text": (proxys_error("No channel.", prompt_tokens=None), {}, "doubtful"),
    "an error of 0 tokens": (proxys_error("No channel.", completion_tokens=0), {}, "doubtful"),
    "the server's limit": (cut_after(4096), {}, "doubtful"),
    "the server's limit below the user's": (cut_after(4096), {"max_tokens": 32_000}, "doubtful"),
    "a failure": (lambda _: Reply({}, 400), {}, "missing"),
    "no response": (lambda r: r.copy(), {"token_limit": 10}, "missing"),
}


@pytest.mark.parametrize("name", BEHAVIOURS)
def test_each_behaviour_gets_its_standing_everywhere(served, name):
    behaviour, options, standing = BEHAVIOURS[name]
    log = served(synthetic(per_bin=3), behaviour, fail_on_error=False, **options)
    (found,) = report()["runs"]
    assert {name: rows for name, rows in found["standings"].items() if rows} == {standing: 3}
    logged = metrics(log, "ratio").get("mean", math.nan) if log.results else math.nan
    assert found["mean"] == (None if math.isnan(logged) else logged)
    is_unknown = standing in ("doubtful", "missing")
    assert (found["mean"] is None) == is_unknown
    if standing != "missing":
        assert metrics(log, "outcome").get("doubtful") == (3 if standing == "doubtful" else None)

    cell = tables()[0].lines[0]["4k-8k"]
    assert cell.startswith("0.00\N{EN DASH}1.00") == is_unknown
    assert cell.endswith(f"all {standing}") == (standing != "graded")

    assert len(synthetic(per_bin=4, skip=log.location).dataset) == (4 if is_unknown else 1)


def test_each_of_a_proxys_errors_is_doubtful_also_where_it_holds_the_requests_id(served):
    texts = ["No channel."] * 4 + [f"Timed out (request id: 2026{end})" for end in "xyz"]
    errors = [proxys_error(text, prompt_tokens=None) for text in texts]
    served(synthetic(per_bin=9), in_turn(*errors), max_samples=1)
    assert report()["runs"][0]["standings"] == {"graded": 2, "refused": 0, "doubtful": 7, "missing": 0}


@pytest.mark.parametrize("usage", [{"prompt_tokens": None}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_one_error_as_text_is_doubtful_if_it_alone_has_no_token_counts(served, usage):
    served(synthetic(per_bin=3), in_turn(proxys_error("Bad gateway.", **usage)), max_samples=1)
    (found,) = report()["runs"]
    assert found["standings"] == {"graded": 2, "refused": 0, "doubtful": 1, "missing": 0}
    assert [warning["kind"] for warning in found["warnings"]] == ["no_usage"]


def test_an_output_that_is_shorter_than_another_rows_was_cut_by_no_limit(served):
    served(synthetic(per_bin=2), in_turn(cut_after(40), lambda r: r.reply(r.copy(), completion_tokens=300)))
    assert report()["runs"][0]["standings"]["graded"] == 2


@pytest.mark.parametrize(("to_spare", "standing"), [(0, "graded"), (500, "doubtful")])
def test_llama_cpp_is_asked_whether_its_window_ended_the_output(served, to_spare, standing):
    def answer(request):
        if request.path == "/props":
            return Reply({"default_generation_settings": {"n_ctx": 8192}})
        reply = request.reply("Let me", "length", prompt_tokens=7000, completion_tokens=1192 - to_spare)
        reply.body["system_fingerprint"] = "b9000-3c585b3"
        return reply

    served(synthetic(), answer)
    assert report()["runs"][0]["standings"][standing] == 1


def test_a_row_whose_second_epoch_failed_has_the_mean_of_its_first_and_half_the_doubt(served):
    served(synthetic(per_bin=2), in_turn(lambda r: r.copy(), Reply({}, 400)), epochs=2, max_samples=1)
    (found,) = report()["runs"]
    assert found["standings"] == {"graded": 1, "refused": 0, "doubtful": 0, "missing": 1}
    assert (found["mean_of_scored"], found["at_least"], found["scored"]) == (1, 0.75, 2)
    lengths = [report("logs", "--threshold", at)["runs"][0]["effective_context"]["4"] for at in (0.75, 0.76)]
    assert lengths == [8192, 0]


def test_a_rerun_of_doubtful_rows_replaces_them_and_a_later_doubtful_one_replaces_nothing(served):
    cut = BEHAVIOURS["a cut prompt"][0]
    first = served(synthetic(per_bin=2), in_turn(cut), max_samples=1)
    served(synthetic(per_bin=2, skip=first.location), lambda r: r.copy())
    served(synthetic(per_bin=2), cut)
    assert len(list(Path("logs").glob("*.eval"))) == 3
    (found,) = report("logs", "--combine")["runs"]
    assert (found["standings"]["graded"], found["warnings"]) == (2, [])
