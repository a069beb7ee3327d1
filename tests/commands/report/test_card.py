"""`--format card`, and the guide's way to it."""

import json
import re
import shlex
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from inspect_ai.dataset import Sample

from inspect_tasks import mrcr, with_retry
from inspect_tasks.inputs.secrets import without_places
from inspect_tasks.results.contenders import Pair
from inspect_tasks.results.recovery import interval_of_the_gap, recovery, recovery_interval
from support import simulated
from support.chat import Chat, nested
from support.evals import command, quiz, run, scripted, steady, synthetic
from support.rows import openai_record, save
from support.shared import ROOT
from support.sizes import scaled

GUIDE = (ROOT / "docs/card.md").read_text(encoding="utf-8")
CARD, CHECK = (shlex.split(line) for line in re.findall(r"^inspect-tasks ([^>\n]*)", GUIDE, re.M))


def quantised(request):
    """The 4-bit model fails in the longer bin. A seed gives every model the same luck."""
    is_harmed = request.body["model"] == "int4" and request.chars > 40_000
    reply = request.reply(
        request.copy(int(Random(request.body["seed"]).random() < (0.8 if is_harmed else 0.1)))
    )
    reply.body["system_fingerprint"] = "vllm-0.21"
    return reply


def card(*options):
    return command("report", "logs", "--format", "card", *options).stdout


def test_three_quantisations_with_three_seeds_become_a_card_and_one_plot(served, snapshot):
    for model in ("bf16", "fp8", "int4"):
        for seed in (1, 2, 3):
            options = {
                "temperature": 1,
                "seed": seed,
                "metadata": {"kv_cache": "fp8"},
                "log_dir": f"runs/{model}",
            }
            served(synthetic("8k,16k", per_bin=8), quantised, f"openai-api/stub/{model}", **options)
    made = command(*CARD).stdout
    assert steady(made) == snapshot
    assert {path.stem for path in Path("plots").iterdir()} == {"score-1"}
    assert "127.0.0.1" not in made + "".join(
        Path(f"plots/score-1.{kind}").read_text() for kind in ("txt", "svg")
    )
    found = json.loads(command(*CHECK, "--format", "json", status=3).stdout)
    shares = " | ".join(f"{each['recovery']:.1%}" for each in [*found["bins"], found])
    assert f"| openai-api/stub/int4 | {shares} " in made


def test_the_card_of_an_official_run(served, two_needle_hub, snapshot):
    served(mrcr(needles=2, bins="8k"), lambda request: request.copy(), reasoning_effort="high", tags=["rc1"])
    assert "Official score: yes." in card()
    assert steady(card()) == snapshot


def test_a_card_for_three_runs_has_at_most_35_lines_with_every_needle_count_and_warnings(served):
    for model in "abc":
        behaviour = (
            (lambda each: nested("Oops.") if each.chars > 40_000 else each.copy()) if model == "c" else None
        )
        served(
            synthetic("8k,16k", needles="2,4,8"),
            behaviour or (lambda each: each.copy()),
            f"openai-api/stub/{model}",
        )
    made = card("--baseline", "1", "--plots", "plots")
    assert "**Warnings.** (a) Some rows failed" in made
    assert len(made.splitlines()) <= 35


def test_a_card_holds_no_address_and_no_local_path(served, chat, byte_tokens):
    rows = save([openai_record(0)], Path("secret folder/rows.jsonl").absolute())
    model = "openai-api/stub//srv/secret/model"
    refusal = nested(f"{chat.url}: maximum context length is 9 tokens.", code="context_length_exceeded")
    served(
        mrcr(str(rows)), lambda _: refusal, model, metadata={"weights": "/srv/secret/w", "hf_token": "secret"}
    )
    with Chat() as other:
        run(mrcr(str(rows)), model, model_base_url=f"{other.url}/v1")
    made = card("--plots", Path("plots").absolute())
    made += "".join(Path(f"plots/score-1.{kind}").read_text() for kind in ("txt", "svg"))
    assert not re.search(rf"secret|127\.0|{re.escape(str(Path.cwd()))}", made)
    assert "-T source=rows.jsonl" in made


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("openai-api/mine/m", "openai-api/mine/m"),
        ("vllm//home/Jo Doe/m", "vllm/.../m"),
        (r"base=C:\Users\jo\quiz.py", "base=.../quiz.py"),
        ("a=~/x/y,b=../x/z", "a=.../y,b=.../z"),
        ("this / that, at https://host/v1", "this / that, at (address)"),
    ],
)
def test_a_path_keeps_only_its_last_part(text, public):
    assert without_places(text) == public


def test_the_card_of_a_retry_is_its_table_of_methods(snapshot):
    rng = Random(0)
    base = quiz(dataset=[Sample(f"Question {n}", target="4") for n in range(10)])
    model = scripted(lambda *_: rng.choice("445"), name="m")
    run(with_retry(base, mode="resample", stop_early=False), model, max_samples=1)
    assert steady(card()) == snapshot


@pytest.mark.parametrize("true_share", [1, 0.8])
def test_the_interval_of_a_recovery_covers_the_truth_and_agrees_with_the_test_of_a_loss(true_share):
    rng, covered, significant = Random(0), [], []
    for _ in range(scaled(100)):
        before = [float(rng.random() < 0.7) for _ in range(200)]
        after = [each if rng.random() < 0.7 else float(rng.random() < 0.7) for each in before]
        after = [each * (rng.random() < true_share) for each in after]
        runs = (simulated.reported([(score, "graded") for score in each]).run for each in (before, after))
        pairs = list(map(Pair, *(each.rows for each in runs)))
        low, high = recovery_interval(pairs)
        assert low < recovery(pairs) < high
        assert (high < 1) == (interval_of_the_gap(pairs).high < 0)
        covered.append(low < true_share < high)
        significant.append(high < 1)
    assert fmean(covered) >= 0.92
    assert fmean(significant) <= 0.05 if true_share == 1 else fmean(significant) > 0.85
