"""Writes what a release's users hold: `write_fixtures.py FOLDER`, with that release installed."""

import inspect
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from inspect_ai import eval
from inspect_ai.model import ModelOutput, get_model

sys.path.append(str(Path(__file__).resolve().parents[1]))

MODEL = "mrcr-baseline/random-needle"
ROWS = {"source": "synthetic", "needles": 2, "bins": "8k,64k", "per_bin": 2}
RETRY = {"base": "mrcr", "base_kwargs": ROWS, "retry_penalty": 0.5}
REVISION = RETRY | {"stop_early": False, "verifier": "lenient_ratio", "max_attempts": 2}
SEARCH = {"source": "synthetic", "needles": 2, "bins": "8k", "per_bin": 4, "threshold": 0.3}
RUNS = {
    "mrcr": ("mrcr", ROWS, {}),
    "retry": ("retry", RETRY, {}),
    "deepmind": ("mrcr", {"source": "deepmind", "bins": "8k"}, {}),
    "dealt": ("mrcr", ROWS | {"deal": 1}, {}),
    "search": ("mrcr", SEARCH, {}),
    "revision": ("retry", REVISION, {}),
    "overflow-mrcr": ("mrcr", ROWS, {"most_chars": 100_000}),
    "overflow-retry": ("retry", RETRY, {"most_chars": 100_000}),
    "unfinished-mrcr": ("mrcr", ROWS, {"calls_before_crash": 3}),
    "unfinished-retry": ("retry", RETRY, {"calls_before_crash": 4}),
}


def write_log(name, task, arguments, calls_before_crash=None, most_chars=None):
    api, calls = get_model(MODEL).api, []
    generate = api.generate

    async def faulty(**request):
        if len(calls) == calls_before_crash:
            os._exit(1)
        calls.append(request)
        if most_chars and sum(len(message.text) for message in request["input"]) > most_chars:
            return ModelOutput.from_content(api.model_name, "The prompt is too long.", "model_length")
        return await generate(**request)

    api.generate = faulty
    options = {"max_samples": 1, "log_buffer": 1, "log_realtime": False, "display": "none"}
    eval(f"inspect_tasks/{task}", model=MODEL, task_args=arguments, log_dir=name, **options)


def write_cache():
    from inspect_tasks.data.sources import deepmind
    from inspect_tasks.mrcr import mrcr
    from support.rows import deepmind_record, save

    records = [deepmind_record(conversation, ordinal) for ordinal in (1, 2) for conversation in range(2)]
    deepmind.download = lambda url, target, approve: shutil.move(save(records, Path("rows.csv")), target)
    mrcr("deepmind", bins="8k")


def signatures():
    from inspect_tasks import mrcr, retry, scorers, solvers, with_retry

    public = {"mrcr.mrcr": mrcr.mrcr, "retry.retry": retry.retry, "with_retry": with_retry}
    public |= {f"scorers.{name}": getattr(scorers, name) for name in scorers.__all__}
    public |= {f"solvers.{name}": getattr(solvers, name) for name in solvers.__all__}
    return {
        name: [[p.name, repr(p.default)] for p in inspect.signature(function).parameters.values()]
        for name, function in public.items()
    }


def main(folder):
    os.chdir(tempfile.mkdtemp())
    os.environ["HF_ASSETS_CACHE"] = "assets"
    write_cache()
    shutil.copytree("assets", folder / "assets", ignore=shutil.ignore_patterns("*.lock"))
    spawn = multiprocessing.get_context("spawn")
    for name, (task, arguments, faults) in RUNS.items():
        child = spawn.Process(target=write_log, args=(name, task, arguments), kwargs=faults)
        child.start()
        child.join()
        shutil.copy(next(Path(name).glob("*.eval")), folder / f"{name}.eval")
    (folder / "signatures.json").write_text(json.dumps(signatures()) + "\n")
    os.chdir(folder)
    logs = [f"{name}.eval" for name in RUNS]
    for format in ("json", "csv"):
        command = [sys.executable, "-m", "inspect_tasks", "report", *logs, "--format", format]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        Path(f"report.{format}").write_text(report.replace(f"{folder}/", ""))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
