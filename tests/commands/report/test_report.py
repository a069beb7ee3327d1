import csv
import io
import shutil
from pathlib import Path

import fsspec
import pytest
from inspect_ai import eval_retry
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log

from inspect_tasks import with_retry
from support.evals import command, metrics, quiz, report, run, scripted, synthetic
from support.serving import Reply

RANDOM = "mrcr-baseline/random-needle"


def test_plan_needs_no_download():
    lines = [line.split() for line in command("plan", "--price", "2").stdout.splitlines()]
    assert ["8", "4k-8k", "106", "631,852", "$1.26", "±9.6"] in lines
    assert ["all", "all", "2,400", "464,261,437", "$928.52", "±2.0"] in lines


def test_plan_takes_the_tasks_arguments():
    output = command("plan", "-T", "source=synthetic", "-T", "needles=2,4", "-T", "max_context=16k").stdout
    assert output.split()[-5:-2] == ["all", "all", "40"]
    for bad, said in (("needle=2", "-T needle=2 is not"), ("needles=3", "2, 4, 8"), ("bins=[", "YAML")):
        assert said in command("plan", "-T", bad, status=1).stderr
    assert "--price" in command("plan", "--price", "-1", status=1).stderr


def test_an_mrcr_report_agrees_with_its_log():
    log = run(synthetic("8k,16k,32k,64k,128k", per_bin=2), RANDOM, temperature=0.5, epochs=2)
    (found,), logged = report()["runs"], metrics(log, "ratio")
    assert found["model"] == RANDOM
    assert found["mean"] == pytest.approx(logged["mean"])
    means = [logged[cell["bin"]] for cell in found["cells"]]
    assert [cell["mean"] for cell in found["cells"]] == pytest.approx(means)
    assert {(cell["needles"], cell["scored"], cell["selected"]) for cell in found["cells"]} == {(4, 2, 2)}
    area = sum(weight * mean for weight, mean in zip([0.5, 1.5, 3, 6, 4], means, strict=True)) / 15
    assert found["auc"] == {"4": {"128k": pytest.approx(area)}}
    assert found["to_128k"]["4"]["mean"] == pytest.approx(logged["mean"])
    assert sum(found["outcomes"].values()) == 20
    assert found["data"] == "synthetic, seed 0"
    assert found["tools"] is False
    assert found["partial"] is False
    assert found["settings"] == {
        "temperature": 0.5,
        "epochs": 2,
        "epochs_reducer": "mean",
        "on_overflow": "zero",
    }


def test_epochs_do_not_narrow_an_interval():
    run(synthetic(per_bin=2))
    run(synthetic(per_bin=2), epochs=3)
    once, thrice = report()["runs"]
    assert once["cells"] == thrice["cells"]
    assert once["low"] < 0.5


def test_an_unfinished_log_is_partial_and_its_retry_supersedes_it(served, chat):
    def fail_when_long(request):
        return Reply({}, 400) if request.chars > 100_000 else request.copy()

    task = synthetic("8k,64k,128k", per_bin=2, num_examples=5)
    log = served(task, fail_when_long, fail_on_error=True, max_samples=1)
    (found,) = report()["runs"]
    assert found["partial"] is True
    assert found["auc"] == {"4": {}}
    assert found["to_128k"] == {}
    assert [(c["mean"], c["scored"], c["selected"]) for c in found["cells"]] == [
        (1, 2, 2),
        (None, 0, 2),
        (None, 0, 1),
    ]
    assert "partial" in command("report", "logs", "--html", "page.html").stdout
    chat.behaviour = lambda request: request.copy()
    eval_retry(log.location, model_args={"api_key": "none"})
    found = report("logs", log.location)
    assert [(each["partial"], each["scored"]) for each in found["runs"]] == [(False, 5)]
    assert "superseded" in found["skipped"][0]["reason"]


def test_only_runs_on_the_same_data_are_paired_and_only_on_shared_rows():
    run(synthetic(per_bin=6))
    random = run(synthetic(per_bin=4), RANDOM)
    run(synthetic(per_bin=4, seed=1), RANDOM)
    pair, in_the_bin = report()["comparisons"]
    assert in_the_bin["needles"] == 4
    assert in_the_bin["bin"] == "4k-8k"
    assert in_the_bin["difference"] == pair["difference"]
    sign = 1 if "reader" in pair["a"] else -1
    assert pair["rows"] == 4
    assert sign * pair["difference"] == pytest.approx(1 - metrics(random, "ratio")["mean"])
    assert pair["low"] < pair["difference"] < pair["high"]


def test_a_retry_report():
    samples = [Sample(f"Q{n}", choices=list("wxyz"), target="4", id=n) for n in (1, 2, 3)]
    for mode, answers in (("feedback", "4" + "54" + "565"), ("resample", "4" + "555" + "565")):
        run(
            with_retry(quiz(dataset=samples), retry_penalty=0.5, mode=mode), scripted(*answers), max_samples=1
        )
    found = report()
    own = next(each for each in found["runs"] if each["settings"]["mode"] == "feedback")
    columns = {name: [attempt[name] for attempt in own["attempts"]] for name in own["attempts"][0]}
    assert columns["mean"] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert columns["elimination"] == [0.25, 0.5, 0.75]
    assert columns["tokens"] == [30, 20, 10]
    assert own["stops"]["accepted"] == 2
    assert own["stops"]["exhausted"] == 1
    assert own["mean"] == 0.5
    assert own["retries"] == 3
    assert own["repeated"] == 1
    assert own["worse"] == 0
    rewards = {(each["penalty"], each["max_attempts"]): each["reward"] for each in own["rewards"]}
    assert (rewards[0.9, 2], rewards[0.5, 1]) == pytest.approx((1.9 / 3, 1 / 3))
    differences = {pair["measure"]: abs(pair["difference"]) for pair in found["comparisons"]}
    assert (differences["solved@1"], differences["solved@3"]) == pytest.approx((0, 1 / 3))


def test_a_retry_around_mrcr_is_read_despite_its_long_answers():
    log = run(with_retry(synthetic(needles=2, per_bin=4)), RANDOM)
    (found,) = report()["runs"]
    assert found["attempts"][0]["mean"] == metrics(log, "retry_reward")["solved@1"]
    assert [(attempt["mean"], attempt["elimination"]) for attempt in found["attempts"][1:]] == [(1, 1)] * 2


def test_unusable_logs_are_named_and_skipped():
    other = run(quiz(), scripted("4")).location
    corrupt = Path("logs/2026-01-01T00-00-00_mrcr_x.eval")
    corrupt.write_bytes(Path(other).read_bytes()[:200])
    said = command("report", "logs", "nowhere", status=1).stderr
    assert all(name in said for name in (Path(other).name, corrupt.name, "nowhere", "no usable"))
    run(synthetic())
    assert len(report()["runs"]) == 1


def test_logs_in_json_and_on_another_file_system_are_read():
    log = run(synthetic(), log_format="json")
    with (
        fsspec.open(f"memory://remote/{Path(log.location).name}", "wb") as target,
        Path(log.location).open("rb") as file,
    ):
        shutil.copyfileobj(file, target)
    assert report("memory://remote")["runs"][0]["mean"] == 1


def test_names_stay_text_in_every_format_and_the_page_needs_no_network():
    name = "=1+1|<script>alert(1)</script>[red]$\\bad{$*x*\n"
    for location in (run(synthetic()).location, run(with_retry(synthetic())).location):
        log = read_eval_log(location)
        log.eval.model = name
        write_eval_log(log, location)
    assert name.strip() in command("report", "logs", "--html", "out/page.html", "--plots", "out").stdout
    page = Path("out/page.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "http" not in page.partition("<img")[0][200:]
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 10
    kinds = sorted({(path.stem.partition("-")[0], path.suffix) for path in Path("out").glob("*-*")})
    assert kinds == [
        (k, s)
        for k in ("depth", "needles", "outcomes", "score", "solved")
        for s in (".pdf", ".png", ".svg", ".txt")
    ]
    svg = Path("out/score-1.svg").read_text(encoding="utf-8")
    assert "</text>" in svg
    assert "seed 0" not in svg
    assert "synthetic, seed 0" in Path("out/score-1.txt").read_text(encoding="utf-8")
    typeset = command("report", "logs", "--format", "latex").stdout
    assert r"1+1\textbar{}\ensuremath{<}script" in typeset
    assert r"\${\textbackslash}bad\{\${*}x{*}" in typeset
    assert r"=1+1\|&lt;script&gt;" in command("report", "logs", "--format", "markdown").stdout
    rows = list(csv.DictReader(io.StringIO(command("report", "logs", "--format", "csv").stdout)))
    assert {row["model"] for row in rows} == {f"'{name.strip()}\\n"}
    assert all("synthetic, seed 0" in row["data"] and row["tools"] == "no" for row in rows)


def test_feedback_and_resampling_are_compared_at_equal_tokens():
    async def dear(state, scores):
        return (await scripted("No.").generate("Advise.")).completion

    run(with_retry(quiz(), feedback=dear), scripted("5", "4"), log_dir="a")
    run(with_retry(quiz(), mode="resample"), scripted("5", "5", "4"), log_dir="b")
    found = report("a", "b")
    sign = 1 if found["runs"][0]["settings"]["mode"] == "feedback" else -1
    differences = {pair["measure"]: sign * pair["difference"] for pair in found["comparisons"]}
    # Feedback solves it with its second attempt, for 30 tokens, which buy resampling its third.
    assert differences["solved@2"] == 1
    assert differences["solved at 30 tokens"] == 0
    assert differences["solved at 20 tokens"] == 0.5
