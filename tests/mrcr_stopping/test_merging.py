"""A gate's verdict is safe to merge on."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from inspect_ai.log import headline_metric, read_eval_log
from inspect_ai.model import GenerateConfig, get_model

from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.bins import TO_128K
from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.regression.findings import Margins, PairedRow, decide
from inspect_tasks.regression.wording import headline
from inspect_tasks.stats.scores import exactly
from support.chat import nested
from support.commands import cli, start
from support.evals import command, failure, report, run, synthetic
from support.simulated import paired

WIDE = {"margin": 0.3, "bin_margin": 0.5}
SAMPLING = {"temperature": 0.6, "top_p": 0.9, "max_tokens": 900, "seed": 3}


def gated(rows, margins):
    rule = GateRule(rows, margins)
    for row in rows:
        rule.record(row.id, row.candidate, refused=False)
    return rule.findings()


def test_a_gate_takes_the_baselines_settings_except_those_that_its_command_gives(served, chat, warnings):
    served(synthetic(per_bin=16), log_dir="a", timeout=77, **SAMPLING)
    before = {request.copy(): request.body for request in chat.requests}
    chat.requests.clear()
    log = served(mrcr(against="a", **WIDE), log_dir="b")
    assert all(request.body == before[request.copy()] for request in chat.requests)
    assert (warnings, log.plan.config.timeout) == ([], None)
    served(mrcr(against="a", skip=log.location, **WIDE), log_dir="b")
    assert len(report("b")["runs"]) == 1
    served(mrcr(against="a", **WIDE), temperature=0.1)
    assert (chat.requests[-1].body["temperature"], chat.requests[-1].body["top_p"]) == (0.1, 0.9)
    own = get_model("mrcr-baseline/reader", config=GenerateConfig(temperature=0.1))
    assert "the baseline's temperature would replace" in failure(mrcr(against="a", **WIDE), own)


@pytest.mark.parametrize("test", [decide, gated])
def test_a_loss_that_is_shown_in_one_bin_is_worse_and_not_undecided(test):
    rows = [
        PairedRow(str(n), bin, str(n), exactly(1), exactly(float(bin != TO_128K[2] or n % 1000 >= 18)))
        for at, bin in enumerate(TO_128K)
        for n in range(1000 * at, 1000 * at + 100)
    ]
    findings = test(rows, Margins(0.05, 0.1))
    assert findings.verdict == "worse"
    assert "in 16k-32k. Whether" in headline(findings)


@pytest.mark.parametrize("test", [decide, gated])
@pytest.mark.parametrize("redrawn", [0.3, 1])
def test_an_unharmed_candidate_is_seldom_worse(test, redrawn):
    rng = Random(0)
    verdicts = [test(paired(rng, redrawn=redrawn), Margins(0.05, 0.1)).verdict for _ in range(200)]
    # The limit, and two standard errors of these trials. The benchmark has more.
    assert fmean(verdict in ("worse", "fail") for verdict in verdicts) <= 0.05 + 0.03


def test_worse_has_its_own_exit_status(served, chat):
    run(synthetic(per_bin=20), log_dir="a")
    served(synthetic(per_bin=20), lambda each: each.copy(len(chat.requests) % 2), max_samples=1, log_dir="b")
    said = command("compare", "a", "b", "--margin", 0.4, status=5).stdout
    assert said.startswith("worse: the candidate is worse than the baseline overall")


def test_an_early_stop_names_the_bin_that_lost_most_and_gives_no_impossible_bound():
    rows = [
        PairedRow(str(n), TO_128K[n % 2], str(n), exactly(1), exactly(float(n % 2 == 0))) for n in range(200)
    ]
    findings = gated(rows, Margins(0.05, 0.6))
    assert "overall. It lost most in 8k-16k: 1.000 on" in headline(findings)
    assert max(each.interval.high for each in findings.bins.values()) == 0


def test_a_gate_refuses_the_cache_before_any_request(served, chat):
    run(synthetic(per_bin=12), log_dir="a")
    assert "cannot be used with --cache" in served(mrcr(against="a", **WIDE), cache=True).error.message
    given = ["-Tagainst=a", "-Tmargin=0.3", "-Tbin_margin=0.5", "--model", "openai-api/stub/m", "--cache"]
    assert "cannot be used with --cache" in cli("eval", "inspect_tasks/mrcr", *given, succeeds=False)
    assert chat.requests == []


def test_compare_refuses_a_copy_and_a_replay_from_the_cache():
    for folder in "ab":
        run(synthetic(), log_dir=folder, cache=True)
    shutil.copytree("a", "copy")
    assert "one run, or a copy" in command("compare", "a", "copy", status=1).stdout
    assert "came from Inspect's cache" in command("compare", "a", "b", status=1).stdout


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_server_that_answers_only_503_is_named_in_every_format(served, chat, no_waits, is_interrupted):
    run(synthetic(per_bin=12), log_dir="a")
    chat.behaviour = lambda _: nested("Loading the model.", 503)
    if is_interrupted:
        given = ["-Tagainst=a", "-Tmargin=0.3", "-Tbin_margin=0.5", "--model", "openai-api/stub/m"]
        child = start("inspect", "eval", "inspect_tasks/mrcr", *given, "--max-samples", 1, "--log-dir", "b")
        while len(chat.requests) < 4 and child.is_alive():
            time.sleep(0.1)
        os.kill(child.pid, signal.SIGINT)
        child.join(60)
    else:
        served(mrcr(against="a", **WIDE), log_dir="b", max_retries=0)
    for format in ("table", "markdown", "json"):
        said = command("compare", "a", "b", "--format", format, status=1).stdout
        assert re.search("503 (- )?Loading the model", said)
    assert json.loads(said)["verdict"] is None


@pytest.mark.parametrize(
    ("model", "verdict"), [("reader", "pass: no regression"), ("random-reply", "fail: a regr")]
)
def test_the_log_and_the_report_of_a_gate_lead_with_its_verdict(model, verdict):
    run(synthetic(per_bin=16), log_dir="a")
    log = run(mrcr(against="a", **WIDE), f"mrcr-baseline/{model}")
    lead = headline_metric(read_eval_log(log.location)).metric
    assert (lead.name, lead.value) == ("passed", model == "reader")
    shutil.rmtree("a")
    opening = command("report", "logs", "--html", "page.html").stdout.splitlines()[1]
    expected = f", with the margins 0.3 overall and 0.5 in a bin, ended with {verdict}"
    assert expected in opening
    assert expected in Path("page.html").read_text(encoding="utf-8")
