"""Writes what a release's users hold: `write_fixtures.py FOLDER`, with that release installed."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from inspect_ai import eval
from inspect_ai.model import ModelCost, ModelInfo, ModelOutput, get_model, set_model_info

sys.path.append(str(Path(__file__).resolve().parents[1]))

MODEL = "mrcr-baseline/random-needle"
ROWS = {"source": "synthetic", "needles": 2, "bins": "8k,64k", "per_bin": 2}
RETRY = {"base": "mrcr", "base_kwargs": ROWS, "retry_penalty": 0.5}
REVISION = RETRY | {"stop_early": False, "verifier": "lenient_ratio", "max_attempts": 2}
SMALL = {"source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 2}
SEARCH = SMALL | {"per_bin": 4, "threshold": 0.3}
READER = "mrcr-baseline/reader"
GATED = SMALL | {"needles": 8, "per_bin": 24}
GATE = {"against": "baseline.eval", "margin": 0.25}
RUNS = {
    "mrcr": ("mrcr", ROWS, {}),
    "retry": ("retry", RETRY, {}),
    "deepmind": ("mrcr", {"source": "deepmind", "bins": "8k"}, {}),
    "dealt": ("mrcr", ROWS | {"deal": 1}, {}),
    "search": ("mrcr", SEARCH, {}),
    "revision": ("retry", REVISION, {}),
    "overflow-mrcr": ("mrcr", ROWS, {"most_chars": 100_000}),
    "overflow-retry": ("retry", RETRY, {"most_chars": 100_000}),
    "unscored": ("mrcr", ROWS | {"on_overflow": "unscored"}, {"most_chars": 100_000}),
    "output-limit": ("mrcr", ROWS, {"providers_limit": 20}),
    "ollama": ("mrcr", ROWS, {"ollamas_window": 16_384}),
    "every-needle": ("mrcr", SMALL | {"every_needle": True}, {}),
    "groups": ("mrcr", {"source": "groups.csv"}, {}),
    "baseline": ("mrcr", GATED, {"model": READER}),
    "gate": ("mrcr", GATE, {}),
    "two-models": ("retry", RETRY, {"model_roles": {"retry": READER}, "priced": True}),
    "failed-mrcr": ("mrcr", ROWS, {"failing_call": 2}),
    "failed-retry": ("retry", RETRY, {"failing_call": 2}),
    "unfinished-gate": ("mrcr", GATE, {"calls_before_crash": 3}),
    "unfinished-mrcr": ("mrcr", ROWS, {"calls_before_crash": 3}),
    "unfinished-priced": ("mrcr", ROWS, {"calls_before_crash": 3, "priced": True}),
    "unfinished-retry": ("retry", RETRY, {"calls_before_crash": 4}),
}


def write_log(
    name,
    task,
    arguments,
    calls_before_crash=None,
    failing_call=None,
    most_chars=None,
    providers_limit=None,
    ollamas_window=None,
    priced=False,
    **others,
):
    from support.ollama import Ollama

    api, calls = get_model(MODEL).api, []
    generate = api.generate

    async def faulty(**request):
        if len(calls) == calls_before_crash:
            os._exit(1)
        calls.append(request)
        if len(calls) == failing_call:
            raise RuntimeError("The server is down.")
        if most_chars and sum(len(message.text) for message in request["input"]) > most_chars:
            return ModelOutput.from_content(api.model_name, "The prompt is too long.", "model_length")
        output = await generate(**request)
        if providers_limit:
            cut = ModelOutput.from_content(api.model_name, output.completion[:providers_limit], "max_tokens")
            cut.usage = output.usage.model_copy(update={"output_tokens": providers_limit, "total_tokens": 0})
            return cut
        return output

    api.generate = faulty
    # A traceback would hold the paths of the machine that wrote it.
    for module in ("log._log", "model._model"):
        patch(f"inspect_ai.{module}.format_traceback", return_value=("", "")).start()
    api.max_tokens = lambda: providers_limit
    options = {"model": MODEL, "max_samples": 1, "log_buffer": 1, "log_realtime": False, "display": "none"}
    options |= others
    for model, price in {MODEL: 1, READER: 10}.items() if priced else ():
        cost = ModelCost(input=price, output=price, input_cache_write=price, input_cache_read=price)
        set_model_info(model, ModelInfo(cost=cost))
    if ollamas_window:
        options |= {"model": "ollama/m", "model_base_url": f"{Ollama(ollamas_window).url}/v1"}
    eval(f"inspect_tasks/{task}", task_args=arguments, log_dir=name, **options)


def write_cache():
    from inspect_tasks.mrcr import mrcr
    from inspect_tasks.mrcr_data.sources import deepmind
    from support.rows import deepmind_record, save

    records = [deepmind_record(conversation, ordinal) for ordinal in (1, 2) for conversation in range(2)]
    deepmind.download = lambda url, target, approve: shutil.move(save(records, Path("rows.csv")), target)
    mrcr("deepmind", bins="8k")


def exported_ids():
    """The `custom_id` of each request, under which users hold their batches' results."""
    given = [f"-T{name}={value}" for name, value in (SMALL | {"every_needle": True}).items()]
    command = [sys.executable, "-m", "inspect_tasks", "export", *given, "--model", "m"]
    requests = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [json.loads(line)["custom_id"] for line in requests.splitlines()]


def main(folder):
    from support.rows import deepmind_groups, save

    os.chdir(tempfile.mkdtemp())
    os.environ["HF_ASSETS_CACHE"] = "assets"
    write_cache()
    shutil.copytree("assets", folder / "assets", ignore=shutil.ignore_patterns("*.lock"))
    save(deepmind_groups(subjects=3), Path("groups.csv"))
    spawn = multiprocessing.get_context("spawn")
    for name, (task, arguments, faults) in RUNS.items():
        child = spawn.Process(target=write_log, args=(name, task, arguments), kwargs=faults)
        child.start()
        child.join()
        # The gates find their baseline in the working directory.
        shutil.copy(shutil.copy(next(Path(name).glob("*.eval")), f"{name}.eval"), folder)
    (folder / "custom_ids.json").write_text(json.dumps(exported_ids()) + "\n")
    os.chdir(folder)
    logs = [f"{name}.eval" for name in RUNS]
    for format in ("json", "csv"):
        command = [sys.executable, "-m", "inspect_tasks", "report", *logs, "--format", format]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        Path(f"report.{format}").write_text(report.replace(f"{folder}/", ""))
    command = [
        sys.executable,
        "-m",
        "inspect_tasks",
        "compare",
        "baseline.eval",
        "gate.eval",
        "--format=json",
    ]
    Path("compare.json").write_text(subprocess.run(command, capture_output=True, text=True).stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
