"""The measurements. Each yields lines to print."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks.compare import verdicts
from benchmarks.draws import many_draws, variance
from benchmarks.gate import replay_gates, time_for_a_reply
from benchmarks.measuring import ROOT, Bench, Cost
from benchmarks.one_slot import one_slot
from benchmarks.real_model import real_model
from benchmarks.search import replay
from benchmarks.truncation import error_rates
from inspect_tasks.mrcr_data.dialogue import read_dialogue
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.scorers.mrcr.copies import copied_from, shortlist

MRCR = "inspect_tasks/mrcr.py"
RETRY = "inspect_tasks/retry.py"
RIVALS = "benchmarks/_unlisted/rivals.py"


def full(bench: Bench) -> Iterator[str]:
    run = bench.eval(MRCR)
    yield (
        f"2,400 rows with the first download: {run.cpu / 60:.1f} CPU minutes, {run.megabytes:,.0f} MB of "
        f"memory, a log of {_log_megabytes(run):.0f} MB"
    )
    read = "import sys, inspect_ai.log as log; log.read_eval_log_sample_summaries(sys.argv[1])"
    yield _cpu_ratio(
        "its report's tables, against reading its summaries",
        lambda: bench.run("inspect-tasks", "report", run.log),
        lambda: bench.run("python", "-c", read, run.log),
    )
    page = bench.run("inspect-tasks", "report", run.log, "--html", bench.work / "page.html")
    yield f"its report with the HTML page: {page.seconds:.1f} s, {page.megabytes:.0f} MB"


def export(bench: Bench) -> Iterator[str]:
    bench.eval(MRCR, "--limit", "1")
    run = bench.run("inspect-tasks", "export", "--model", "m", keep_output=False)
    yield f"2,400 requests from the cache: {run.seconds:.0f} s, {run.megabytes:,.0f} MB"


def convert(bench: Bench) -> Iterator[str]:
    bench.eval(MRCR, "--limit", "1")
    shutil.rmtree(bench.environment["HF_ASSETS_CACHE"])
    run = bench.eval(MRCR, "--limit", "1")
    yield f"six downloaded files: {run.seconds:.0f} s, {run.cpu:.0f} CPU s, {run.megabytes:,.0f} MB"


def start(bench: Bench) -> Iterator[str]:
    bench.eval(MRCR, "--limit", "1")
    yield _cpu_ratio(
        "--limit 1", lambda: bench.eval(MRCR, "--limit", "1"), lambda: bench.eval(f"{RIVALS}@one_line")
    )
    yield _cpu_ratio(
        "with deal",
        lambda: bench.eval(MRCR, "--limit", "1", deal=1),
        lambda: bench.eval(f"{RIVALS}@one_line"),
    )


def sample(bench: Bench, rows: int = 20) -> Iterator[str]:
    def cpu_per_row(task: str, *options: str) -> float:
        one = bench.eval(task, *options, needles=8, bins="1m", per_bin=1)
        many = bench.eval(task, *options, needles=8, bins="1m", per_bin=rows + 1)
        return (many.cpu - one.cpu) / rows

    bench.eval(MRCR, needles=8, bins="1m", per_bin=1)
    floor = float(bench.run("python", RIVALS, bench.environment["BENCH_BASE_URL"], rows).output)
    usual = cpu_per_row(f"{RIVALS}@usual")
    yield f"a 512k-1m sample: the usual design {usual:.2f} CPU s, the floor {floor:.3f}"
    for name, options in (("this task", ()), ("with --log-model-api", ("--log-model-api",))):
        own = cpu_per_row(MRCR, *options)
        yield f"{name}: {own:.2f} CPU s, {own / usual:.2f} of the usual, {own / floor:.1f} times the floor"


def questions(bench: Bench, rows: int = 4) -> Iterator[str]:
    """The CPU of a further question under `every_needle`, against a first on the same conversations."""

    def cpu(*options: str, **arguments: object) -> float:
        runs = (bench.eval(MRCR, *options, needles=8, bins="1m", per_bin=rows, **arguments) for _ in range(3))
        return median(run.cpu for run in runs)

    one_each = cpu()
    first = (cpu("--epochs", "8") - one_each) / (7 * rows)
    further = (cpu(every_needle=True) - one_each) / (7 * rows)
    yield f"512k-1m: {further:.2f} CPU s for a further question, {further / first:.2f} times the first's"


def every_needle(bench: Bench) -> Iterator[str]:
    run = bench.eval(MRCR, every_needle=True)
    yield (
        f"11,200 questions: {run.cpu / 60:.1f} CPU minutes, {run.megabytes:,.0f} MB of memory, a log of "
        f"{_log_megabytes(run):.0f} MB"
    )


def log(bench: Bench) -> Iterator[str]:
    own = _log_megabytes(bench.eval(MRCR, per_bin=2))
    usual = _log_megabytes(bench.eval(f"{RIVALS}@usual", per_bin=2))
    yield f"2 rows of each needle count and bin: {own:.1f} MB against {usual:.1f} MB, {own / usual:.3f}"


def length(bench: Bench) -> Iterator[str]:
    """The CPU and memory for a million tokens, in a long bin and in a much longer one.

    Both bins get about the same number of tokens, and the cost of a run of one short row is taken off.
    """
    idle = bench.eval(MRCR, source="synthetic", needles=8, bins="8k", per_bin=1)
    cpu = []
    memory = []
    for bin, rows in (("512k-1m", 32), ("4m-8m", 4)):
        request = DataRequest("synthetic", filters=Filters(needles=8, bins=bin, per_bin=rows))
        tokens = [row.tokens for row in request.entries()]
        one = bench.eval(MRCR, source="synthetic", needles=8, bins=bin, per_bin=1)
        many = bench.eval(MRCR, source="synthetic", needles=8, bins=bin, per_bin=rows)
        cpu.append((many.cpu - idle.cpu) / sum(tokens) * 1e6)
        memory.append((one.megabytes - idle.megabytes) / tokens[0] * 1e6)
        yield f"{bin}, for a million tokens: {cpu[-1]:.2f} CPU s, {memory[-1]:.0f} MB"
    yield f"4m-8m against 512k-1m: CPU {cpu[1] / cpu[0]:.2f}, memory {memory[1] / memory[0]:.2f}"


def retry(bench: Bench) -> Iterator[str]:
    yield _cpu_ratio(
        "retry around 75 synthetic MRCR rows",
        lambda: bench.eval(RETRY, base="mrcr", source="synthetic", per_bin=5),
        lambda: bench.eval(MRCR, source="synthetic", per_bin=5),
    )
    yield _cpu_ratio(
        "retry around 300 one-line questions",
        lambda: bench.eval(RETRY, base=f"{RIVALS}@quiz", rows=300),
        lambda: bench.eval(f"{RIVALS}@quiz", rows=300),
    )


def other_tasks(bench: Bench) -> Iterator[str]:
    lines = bench.run("python", "-m", "benchmarks.other_tasks").output.splitlines()
    yield from (line for line in lines if re.match(r"[a-z0-9_]+: |Of \d", line))


def csv(bench: Bench) -> Iterator[str]:
    path = bench.work / "rows.csv"
    bench.run("python", "benchmarks/stand_in.py", path)
    for name in ("first", "second"):
        run = bench.eval(MRCR, "--limit", "1", source=path)
        counted = "estimated" if "estimated" in run.output else "counted"
        yield f"a 1 GB CSV, {name} start, tokens {counted}: {run.seconds:.0f} s, {run.megabytes:.0f} MB"


def diagnosis(bench: Bench) -> Iterator[str]:
    """The CPU of the slowest diagnosis: a response that is no needle, looked for in every reply."""
    rows = DataRequest("synthetic", filters=Filters(needles=8, bins="1m", per_bin=50)).load().rows
    messages = max(rows, key=lambda row: row.tokens).messages()
    begun = time.process_time()
    replies = [turn.reply for turn in read_dialogue(messages).turns]
    distractor = replies[-5]
    response = distractor[:-20]
    likely = shortlist(response, replies)
    match = copied_from(response, [replies[index] for index in likely])
    spent = time.process_time() - begun
    if match is None or replies[likely[match]] != distractor:
        raise RuntimeError("The distractor was not found.")
    yield f"finding a distractor among {len(replies):,} replies: {spent:.3f} CPU s"


def truncation(bench: Bench) -> Iterator[str]:
    return _on_real_scores(error_rates)


def search(bench: Bench) -> Iterator[str]:
    return _on_real_scores(replay)


def compare(bench: Bench) -> Iterator[str]:
    return _on_real_scores(verdicts)


def gate(bench: Bench) -> Iterator[str]:
    yield time_for_a_reply()
    yield from _on_real_scores(replay_gates)


def _on_real_scores(case: Callable[[Path], Iterator[str]]) -> Iterator[str]:
    folder = ROOT.parent / "shared" / "data"
    if folder.exists():
        yield from case(folder)
    else:
        yield f"skipped, as it needs {folder}"


def _cpu_ratio(name: str, own: Callable[[], Cost], other: Callable[[], Cost]) -> str:
    """A line that compares the CPU of two commands, which run three times in turn."""
    own_cpu = []
    other_cpu = []
    for _ in range(3):
        own_cpu.append(own().cpu)
        other_cpu.append(other().cpu)
    first = median(own_cpu)
    second = median(other_cpu)
    return f"{name}: {first:.1f} CPU s against {second:.1f}, {first / second:.2f} times (medians of 3)"


def _log_megabytes(run: Cost) -> float:
    return run.log.stat().st_size / 1e6 if run.log else 0.0


def simulations(bench: Bench) -> Iterator[str]:
    """The test suite with all the trials of its seeded simulations, of which it otherwise runs a fifth."""
    whole = Bench(bench.work, {"WHOLE_SIMULATIONS": "1"})
    yield whole.run("pytest", "-q").output.splitlines()[-1]


CASES = {
    case.__name__: case
    for case in (
        full,
        every_needle,
        export,
        convert,
        start,
        sample,
        questions,
        one_slot,
        log,
        length,
        retry,
        other_tasks,
        variance,
        many_draws,
        csv,
        diagnosis,
        truncation,
        search,
        compare,
        gate,
        real_model,
        simulations,
    )
}
