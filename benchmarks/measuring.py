"""Running a command as a user would, and taking its cost. Linux and macOS only."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from inspect_ai.log import read_eval_log

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Cost:
    cpu: float
    seconds: float
    megabytes: float
    """Peak resident memory, mapped files included, sampled every 20 ms."""
    output: str
    log: Path | None = None


@dataclass(frozen=True)
class Bench:
    work: Path
    environment: dict[str, str]

    def run(self, program: str, *arguments: object, keep_output: bool = True) -> Cost:
        command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            peak = 0
            child = psutil.Popen(
                command,
                env=os.environ | self.environment,
                cwd=ROOT,
                stdout=output if keep_output else subprocess.DEVNULL,
                stderr=output,
            )
            while True:
                ended_pid, status, usage = os.wait4(child.pid, os.WNOHANG)
                if ended_pid:
                    break
                with suppress(psutil.Error):
                    peak = max(peak, child.memory_info().rss)
                time.sleep(0.02)
            output.seek(0)
            if status:
                raise RuntimeError(f"{command} failed:\n{output.read()}")
            return Cost(
                cpu=usage.ru_utime + usage.ru_stime,
                seconds=time.perf_counter() - start,
                megabytes=peak / 1e6,
                output=output.read(),
            )

    def eval(self, task: str, *options: str, **arguments: object) -> Cost:
        logs = Path(tempfile.mkdtemp(dir=self.work))
        given = [f"-T{name}={value}" for name, value in arguments.items()]
        common = ["--model", "openai-api/bench/m", "--display", "plain", "--log-dir", logs]
        cost = self.run("inspect", "eval", task, *given, *options, *common)
        (log,) = logs.glob("*.eval")
        results = read_eval_log(log, header_only=True).results
        if not results or results.completed_samples < results.total_samples:
            raise RuntimeError(f"{task} did not score every sample:\n{cost.output}")
        return replace(cost, log=log)
