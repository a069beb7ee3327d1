"""Each command of docs/published-figures.md, against stand-ins, gives the figure that its rows give."""

import csv
import json
import math
import re
import shlex
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import fmean

import pytest

from inspect_tasks import mrcr
from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.mrcr_data.bins import TO_1M
from inspect_tasks.mrcr_data.origins import PINNED
from support import simulated
from support.chat import Request, in_turn, nested
from support.commands import cli
from support.evals import command, metrics, only_log, report, run, synthetic
from support.hub import Hub
from support.rows import deepmind_record, openai_record, save
from support.serving import Files
from support.shared import ROOT

PAGE = (ROOT / "docs/published-figures.md").read_text(encoding="utf-8")
BY_LENGTH, BY_NEEDLES, TO_128K, AT_1M, ARENA, ONE_FIGURE = re.findall(r"^inspect (eval .*)", PAGE, re.M)
LENGTHS = [4986, 8192, 8193, 20_000, 40_000, 70_000, 130_875, 131_000]
UPTO = [deepmind_record(number, 1, tokens) for number, tokens in enumerate(LENGTHS)]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for needles in (2, 4, 8):
        texts = [f"Ode number {n} to tea." for n in range(needles)]
        for part in (0, 1):
            rows = [openai_record(400 * part + row, texts=texts) for row in range(400)]
            save(rows, folder / f"{needles}needle/{needles}needle_{part}.parquet")
    return folder


@pytest.fixture
def hub(release, use_hub):
    with Hub({PINNED: release}) as server:
        use_hub(server.url)
        yield


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    name = "mrcr_v2p1_8needle_{}_dynamic_fewshot_text_style_fast.csv"
    save(UPTO, tmp_path / "bucket" / name.format("upto_128K"))
    for bin in TO_1M:
        rows = [deepmind_record(bin.high // 8192, ordinal, bin.high - 200) for ordinal in (1, 2)]
        save(
            UPTO[:2] if bin == TO_1M[0] else rows,
            tmp_path / "bucket" / name.format(f"in_({bin.low},{bin.high})"),
        )
    with Files(tmp_path / "bucket") as server:
        monkeypatch.setenv("INSPECT_TASKS_DEEPMIND_URL", server.url)
        yield


def sometimes_wrong(request):
    return request.copy(shift=Random(request.messages[-1][1]).randrange(2))


def typed(line, chat, *further):
    """Runs a command of the page. Returns the log's metrics, and the report's rows that have a score."""
    Path("inspect_tasks").symlink_to(ROOT / "inspect_tasks")
    server = ["--model-base-url", f"{chat.url}/v1", "-M", "api_key=none", "-M", "responses_api=false"]
    cli(*shlex.split(re.sub(r"google/\S+", "openai/gpt-5.4", line)), *server, "--no-log-realtime", *further)
    rows = csv.DictReader(command("report", "logs", "--format", "rows").stdout.splitlines())
    return metrics(only_log(), "ratio"), [row for row in rows if row["outcome"] != "overflow"]


def means(rows, by):
    scores = defaultdict(list)
    for row in rows:
        scores[row[by]].append(float(row["score"]))
    return {name: fmean(own) for name, own in scores.items()}


def area(rows):
    """The trapezoid rule, by hand."""
    of_bins = means(rows, "bin")
    points = [(bin.high, of_bins[bin.label]) for bin in TO_1M if bin.label in of_bins]
    total = sum((right - left) * (a + b) / 2 for (left, a), (right, b) in pairwise(points))
    return total / (points[-1][0] - points[0][0])


def test_openais_and_deepseeks_figures(hub, chat):
    chat.behaviour = sometimes_wrong
    found, rows = typed(BY_LENGTH, chat, "-T", "per_bin=3")
    expected = means(rows, "bin")
    assert len(expected) == 8
    assert len(set(expected.values())) > 1
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["mean"] == pytest.approx(fmean(expected.values()))
    assert "mean@8n" not in found


def test_red_hats_figures(hub, chat):
    refusal = nested("This model's maximum context length is 9 tokens.", code="context_length_exceeded")
    chat.behaviour = lambda request: (
        refusal if "Pre0000001 " in str(request.body) else sometimes_wrong(request)
    )
    found, rows = typed(BY_NEEDLES, chat, "-T", "per_bin=2")
    assert len(rows) == 3 * (12 - 1)
    (reported,) = report()["runs"]
    for needles, mean in means(rows, "needles").items():
        assert 0 < mean < 1
        assert found[f"mean@{needles}n"] == pytest.approx(mean)
        own = reported["by_needles"][needles]
        assert own["low"] < own["mean"] == pytest.approx(mean)
        expected = area([row for row in rows if row["needles"] == needles])
        assert reported["auc"][needles].keys() == reported["auc_interval"][needles].keys() == {"128k", "256k"}
        assert reported["auc"][needles]["256k"] == pytest.approx(expected)
    assert re.search(rf"AUC 256k.*{expected:.3f}", command("report", "logs").stdout, re.S)


def test_red_hats_published_bins_give_their_published_auc():
    bins = [0.92778, 0.87352, 0.84846, 0.82227, 0.81128, 0.66305]
    found = simulated.reported([(mean, "graded") for mean in bins], bins=TO_1M[:6])
    assert 100 * found.areas(8)["256k"].mean == pytest.approx(78.364, abs=0.001)


@pytest.mark.parametrize(
    ("bins", "edges"),
    [(TO_1M[:1], []), (TO_1M[:3], ["32k"]), (TO_1M[1:], []), (TO_1M[:5] + TO_1M[6:7], ["128k"])],
)
def test_an_auc_needs_every_bin_up_to_its_edge(bins, edges):
    assert list(simulated.reported([(1.0, "graded")] * len(bins), bins=bins).areas(8)) == edges


@pytest.mark.parametrize(("line", "count"), [(TO_128K, 8), (AT_1M, 2)], ids=["128k", "1m"])
def test_googles_figures(bucket, chat, line, count):
    right = {record["queries"]: record["answer"] for record in [*UPTO[::2], deepmind_record(128)]}
    chat.behaviour = lambda request: right.get(request.messages[0][1], "No.")
    found, rows = typed(line, chat)
    assert len(rows) == count
    assert 0 < found["mean"] == pytest.approx(fmean(float(row["score"]) for row in rows)) != 1


def test_context_arenas_auc_is_on_deepminds_files(bucket, chat):
    right = {record["queries"]: record["answer"] for record in map(deepmind_record, (2, 16))}
    chat.behaviour = lambda request: right.get(request.messages[0][1], "No.")
    _, rows = typed(ARENA, chat)
    (found,) = report()["runs"]
    assert (found["official"], found["data"][:8]) == (True, "deepmind")
    assert 0 < found["auc"]["8"]["128k"] == pytest.approx(area(rows))


@pytest.mark.parametrize(("model", "fits"), [("openai/gpt-5.4", "no"), ("google/gemini-2.5-pro", "yes")])
def test_plan_judges_deepminds_longest_rows_by_the_input_limit(bucket, model, fits):
    plan = command("plan", "-Tsource=deepmind", "-Tbins=1m", "--model", model, "--format", "json")
    assert json.loads(plan.stdout)["cells"][0]["fits"] == fits


def test_qwenlongs_figure(hub, chat):
    chat.behaviour = sometimes_wrong
    found, rows = typed(ONE_FIGURE, chat, "-T", "per_bin=3")
    assert found["mean"] == pytest.approx(means(rows, "needles")["8"])
    assert report()["runs"][0]["auc"] == {"8": {"128k": pytest.approx(area(rows))}}


def test_upto_128k_is_binned_by_context_len_and_is_official(bucket):
    task = mrcr("deepmind", bins="upto_128K")
    edges = [sample.metadata["bin"].partition("-")[2] for sample in task.dataset]
    assert edges == ["8k", "8k", "16k", "32k", "64k", "128k", "128k", "128k"]
    assert task.dataset[0].id == "8n-upto128k-0000"
    assert len(mrcr("deepmind", bins="upto_128k", max_context="16k").dataset) == 3
    run(task)
    (found,) = report()["runs"]
    assert found["official"]
    assert found["data"].startswith("deepmind upto_128K")


def test_upto_128k_is_not_taken_for_the_files_of_its_bins(bucket):
    whole = run(mrcr("deepmind", bins="upto_128k"))
    by_bin = run(mrcr("deepmind", bins="8k"))
    assert report()["comparisons"] == []
    with pytest.raises(InputError, match="other data"):
        mrcr("deepmind", bins="8k", skip=whole.location)
    with pytest.raises(InputError, match="other data"):
        mrcr(against=by_bin.location, bins="upto_128k", margin=0.9)


@pytest.mark.parametrize(("bins", "rows"), [(None, 8), ("upto_128k", 8), ("128k", 3)])
def test_a_gate_takes_its_rows_from_upto_128k_if_its_baseline_did(bucket, bins, rows):
    baseline = run(mrcr("deepmind", bins="upto_128k"), log_dir="baseline")
    first = run(mrcr("deepmind", bins="upto_128k", num_examples=1))
    rest = mrcr(against=baseline.location, bins=bins, skip=first.location)
    assert {sample.id for sample in rest.dataset} == {sample.id for sample in baseline.samples[-rows:]} - {
        first.samples[0].id
    }


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"bins": "upto_128k"}, "needs source=deepmind"),
        ({"source": "deepmind", "bins": "upto_128k,1m"}, "64k-128k"),
    ],
)
def test_upto_128k_is_refused_with_another_source_or_a_bin_that_it_lacks(bucket, arguments, said):
    with pytest.raises(InputError, match=said):
        mrcr(**arguments)


def test_a_needle_count_with_too_many_unknown_rows_has_a_range_and_no_mean(served):
    answer = in_turn(nested("Broken."), Request.copy, Request.copy, Request.copy)
    found = metrics(served(synthetic(needles="2,4", per_bin=2), answer, max_samples=1), "ratio")
    assert math.isnan(found["mean@2n"])
    assert (found["at_least@2n"], found["at_most@2n"], found["mean@4n"]) == (0.5, 1, 1)
    own = report()["runs"][0]["by_needles"]
    assert (own["2"]["mean"], own["2"]["at_least"], own["4"]["mean"]) == (None, 0.5, 1)
