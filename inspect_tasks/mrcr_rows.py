"""From MRCR's arguments to its rows, and to the search or the gate that chooses among them while it runs."""

from dataclasses import dataclass, field

from inspect_ai.model import GenerateConfig

from inspect_tasks.inputs.arguments import InputError, path_text
from inspect_tasks.logs.mrcr_records import GateRecord
from inspect_tasks.logs.reading import read_header, read_log
from inspect_tasks.logs.run_settings import reply_settings
from inspect_tasks.logs.skipping import Skipped, without_done
from inspect_tasks.mrcr_data.files.downloading import Approve
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.rows import Data
from inspect_tasks.mrcr_stopping.live_search import Search
from inspect_tasks.mrcr_stopping.sample_source import Rule
from inspect_tasks.mrcr_stopping.search import parse_threshold
from inspect_tasks.stats.scores import supported_mean


@dataclass(frozen=True)
class Chosen:
    data: Data
    skipped: Skipped = field(default_factory=Skipped)
    rule: Rule | None = None
    gate: GateRecord | None = None
    settings: GenerateConfig = field(default_factory=GenerateConfig)
    """The baseline's, which hold unless the command gives others."""

    def whole_run(self, location: str) -> str:
        """A sentence on the run that the log at this location makes with those that `skip` named."""
        # Imported here, as it brings SciPy, and every `inspect` command imports this file.
        from inspect_tasks.results.combining import runs_of
        from inspect_tasks.results.mrcr import MrcrRun

        logs = [*self.skipped.logs, read_log(location, read_header(location))]
        runs, notes = runs_of(logs, combined=False)
        if len(runs) > 1:
            return " ".join(notes)
        run = MrcrRun(logs)
        mean = supported_mean([run.scores(run.rows)])
        said = f"With the logs that skip named, the run has {len(run.rows):,} rows"
        if mean.mean is not None:
            return f"{said} and a mean of {mean.mean:.3f}."
        known = (
            f"from {mean.at_least:.3f} to {mean.at_most:.3f}" if mean.at_least is not None else "not known"
        )
        return f"{said}. Too many are unknown for a mean, which is {known}."


class RowChoice:
    def __init__(
        self,
        request: DataRequest,
        threshold: object = None,
        skip: object = None,
        against: object = None,
        margin: object = None,
        bin_margin: object = None,
    ) -> None:
        """Take the task's arguments as they were given, and refuse those that do not go together."""
        self.request = request
        self.threshold = parse_threshold(threshold, skip, request.every_needle)
        if against is None and (margin, bin_margin) != (None, None):
            raise InputError("margin and bin_margin need a baseline to compare with: add -T against=LOG.")
        if against is not None and self.threshold:
            raise InputError("threshold cannot be used with against: each chooses the rows in its own way.")
        self.reads_logs = skip is not None or against is not None
        self.is_gate = against is not None and skip is None
        """With `skip`, all of the baseline's other rows run, which completes a gate's run."""
        self._skip = skip
        self._against = against
        self._margins = margin, bin_margin

    def choose(self, approve: Approve | None = None) -> Chosen:
        if self._against is not None:
            return self._against_the_baseline(approve)
        data = self.request.load(approve)
        if self._skip is not None:
            return Chosen(*without_done(data, self._skip))
        return Chosen(data, rule=Search(data, self.threshold) if self.threshold else None)

    def _against_the_baseline(self, approve: Approve | None) -> Chosen:
        # Imported here, as they bring SciPy, and every `inspect` command imports this file.
        from inspect_tasks.mrcr_stopping.live_gate import Gate
        from inspect_tasks.regression.findings import Margins
        from inspect_tasks.results.baseline import for_a_gate, read_baseline, rows_of

        margins = Margins.parse(*self._margins, names=("margin", "bin_margin"))
        baseline = read_baseline(self._against)
        data = rows_of(baseline, self.request, approve)
        settings = reply_settings(baseline.header)
        if not self.is_gate:
            return Chosen(*without_done(data, self._skip), settings=settings)
        gate = Gate(for_a_gate(baseline, path_text(self._against), data), data, margins)
        return Chosen(data, rule=gate, gate=gate.for_the_log, settings=settings)
