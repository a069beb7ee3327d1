"""What `inspect-tasks compare` prints: one screen for people, or JSON."""

import json
from statistics import median

import click

from inspect_tasks.commands.compare.pairing import Pairing
from inspect_tasks.commands.compare.reasons import reasons, what_would_decide
from inspect_tasks.commands.formats.markdown import markdown
from inspect_tasks.commands.formats.tables import (
    Line,
    Section,
    Shown,
    Table,
    mean_or_range,
    rough,
    text_of,
    without_empty_columns,
)
from inspect_tasks.commands.formats.terminal import print_terminal
from inspect_tasks.inputs.arguments import counted, listing
from inspect_tasks.logs.mrcr_rows import MrcrRow
from inspect_tasks.logs.run_settings import differing
from inspect_tasks.logs.samples import usage_text
from inspect_tasks.mrcr_data.bins import Bin
from inspect_tasks.regression.findings import Finding, Findings
from inspect_tasks.regression.wording import headline
from inspect_tasks.results.contenders import Contender, Pair, compared
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.recovery import recovery
from inspect_tasks.stats.intervals import Estimate
from inspect_tasks.stats.scores import ANY_SCORE, supported_mean

_MOVED = 0.1
"""A row got better or worse if its score moved by more than this. Whitespace alone moves it by less."""
_WORST_SHOWN = 5
_ABOUT_THE_BOUNDS = (
    "The bounds are those of the difference's 95% confidence interval. They stay wide where a few rows all "
    "agree, as a rare miss may not have come up yet. As any one bin can fail the candidate, only "
    "the upper bounds are widened for the number of bins."
)
_ABOUT_THE_TIME = "The time ratio is the candidate's time for an answer over the baseline's."


class _Means:
    """The means of a bin's rows, or of all, apart from any that both runs refused or a gate did not need."""

    def __init__(self, pairing: Pairing, bin: Bin | None = None) -> None:
        pairs = compared(each for each in pairing.pairs.values() if bin in (None, each.baseline.cell.bin))
        ran = [each for each in pairs if each.candidate.epochs] if pairing.candidate.run.gate else pairs
        self.baseline = supported_mean([[each.baseline.ratio for each in ran]])
        self.candidate = supported_mean([[each.candidate.ratio for each in ran]])
        self.difference = supported_mean([[each.difference for each in ran]], lowest=-1)
        self.recovery = recovery(ran)
        sides = zip(*pairs, strict=True)
        both_have_results = all(any(row.ratio.bounds != ANY_SCORE for row in side) for side in sides)
        self.scored = [each for each in pairs if both_have_results and each.difference.value is not None]
        """The rows that both runs scored; none if a run has no graded or refused one among them."""

    def as_json(self, finding: Finding) -> dict[str, float | None]:
        difference = Estimate(**self.difference._asdict(), **finding.interval._asdict()).as_difference()
        return {**difference, "recovery": self.recovery, "rows": len(self.scored)}

    def flipped(self) -> dict[str, list[Pair]]:
        """The rows that got better, got worse, and changed their answer; largest moves first."""
        pairs = sorted(self.scored, key=lambda each: (-abs(_move(each)), each.baseline.id))
        return {
            "better": [each for each in pairs if _move(each) > _MOVED],
            "worse": [each for each in pairs if _move(each) < -_MOVED],
            "changed": [each for each in pairs if _answers(each.baseline) != _answers(each.candidate)],
        }


def write_findings(pairing: Pairing, findings: Findings, format: str) -> None:
    section = _section(pairing, findings)
    if format == "table":
        print_terminal([section])
    elif format == "markdown":
        click.echo(markdown([section], percent=False, images={}), nl=False)
    else:
        for line in [section.title, *section.notes]:
            click.echo(text_of(line), err=True)
        click.echo(json.dumps(_as_json(pairing, findings), indent=2))


def write_the_cause(cause: str, format: str) -> None:
    """Say on standard output why there is no verdict, as a CI job may keep only that."""
    if format == "json":
        click.echo(json.dumps({"verdict": None, "reasons": [cause]}, indent=2))
    elif format == "markdown":
        click.echo(markdown([Section("no verdict", notes=[cause])], percent=False, images={}), nl=False)
    else:
        click.echo(text_of(cause))


def _section(pairing: Pairing, findings: Findings) -> Section:
    means = _Means(pairing)
    low, high = _bounds(findings.overall, -findings.margins.overall)
    shown = text_of(Shown(mean_or_range(means.difference), signed=True))
    better, worse, changed = means.flipped().values()
    facts = {
        "difference": f"{shown} (candidate minus baseline), with the 95% confidence interval [{low}, {high}]",
        "score kept": "not known"
        if means.recovery is None
        else f"{means.recovery:.1%} of the baseline's mean",
        "rows": f"{len(means.scored):,} scored in both runs. Of these, {len(changed):,} have a different "
        f"answer, {len(better):,} got better by more than {_MOVED} and {len(worse):,} got worse",
    }
    if findings.own_mean and findings.floor is not None:
        low, high = (bound.removeprefix("+") for bound in _bounds(findings.own_mean, findings.floor))
        facts["floor"] = f"{findings.floor:g}; the candidate's own mean has the interval [{low}, {high}]"
    if (gate := pairing.candidate.run).gate:
        spent = f", having used {usage_text(gate.usage)}" if gate.usage["input_tokens"] else ""
        facts["early stop"] = (
            f"the candidate ran as a gate, and stopped after {len(gate.samples):,} of {len(pairing.pairs):,} "
            f"rows{spent}. The intervals allow for that, but it can bias the means"
        )
    facts["baseline"] = f"{pairing.baseline.run.model}, on {pairing.baseline.run.data}"
    differences = _set_up_differently(pairing.baseline.run, pairing.candidate.run)
    facts["runs differ in"] = listing(differences) or "nothing that the logs show"
    bins = without_empty_columns([_bin_line(pairing, bin, findings) for bin in findings.bins])
    key = [_ABOUT_THE_BOUNDS, _ABOUT_THE_TIME] if "time ratio" in bins[0] else [_ABOUT_THE_BOUNDS]
    worst = [_row_line(row) for row in worse[:_WORST_SHOWN]]
    notes = what_would_decide(pairing, findings)
    notes += [f"Left out: {count:,} rows that {reason}." for reason, count in pairing.left_out.items()]
    notes += _warnings(pairing.baseline, other=pairing.candidate)
    notes += _warnings(pairing.candidate, other=pairing.baseline)
    tables = [
        Table("bins", "Mean score by the prompt's length in tokens", bins, notes=key),
        Table("worst", "The rows that lost most, with each run's score and outcome", worst),
    ]
    return Section(headline(findings), facts, tables, notes)


def _bounds(finding: Finding, limit: float) -> list[str]:
    """A test's two bounds as text, with more decimals where three would read as its limit."""
    texts = []
    for bound in finding.interval:
        decimals = next((each for each in (3, 4, 5) if round(bound, each) != round(limit, each)), 6)
        texts.append(f"{bound:+z.{decimals}f}")
    return texts


def _as_json(pairing: Pairing, findings: Findings) -> dict[str, object]:
    warnings = [(side.role, each) for side in (pairing.baseline, pairing.candidate) for each in side.warnings]
    means = _Means(pairing)
    return {
        "verdict": findings.verdict,
        "margin": findings.margins.overall,
        "bin_margin": findings.margins.in_a_bin,
        **({} if findings.floor is None else {"floor": findings.floor}),
        **means.as_json(findings.overall),
        "bins": [
            {
                "bin": bin.label,
                **_Means(pairing, bin).as_json(finding),
                "fails": finding.verdict == "fail",
                "time_ratio": _time_ratio(pairing, bin),
            }
            for bin, finding in findings.bins.items()
        ],
        "flipped": {name: [each.baseline.id for each in own] for name, own in means.flipped().items()},
        "reasons": reasons(pairing, findings),
        "warnings": [{"run": role, **each.as_json()} for role, each in warnings],
    }


def _move(pair: Pair) -> float:
    return pair.difference.value or 0


def _answers(row: MrcrRow) -> set[tuple[object, object]]:
    """The start of each response, which is all that a summary has, and its score, which tells the rest."""
    return {
        (each.sample.scores["ratio"].answer, each.score()) for each in row.epochs if each.status != "missing"
    }


def _bin_line(pairing: Pairing, bin: Bin, findings: Findings) -> Line:
    means = _Means(pairing, bin)
    low, high = _bounds(findings.bins[bin], -findings.margins.in_a_bin)
    return {
        "bin": bin.label,
        "rows": len(means.scored),
        "baseline": Shown(mean_or_range(means.baseline)),
        "candidate": Shown(mean_or_range(means.candidate)),
        "difference": Shown(mean_or_range(means.difference), signed=True),
        "lower bound": Shown(low),
        "upper bound": Shown(high),
        f"verdict (margin {findings.margins.in_a_bin:g})": findings.bins[bin].verdict,
        "time ratio": Shown(rough(_time_ratio(pairing, bin))),
    }


def _time_ratio(pairing: Pairing, bin: Bin) -> float | None:
    """The median of a bin's times, candidate over baseline; None if the runs' times cannot be compared.

    A request takes longer beside others, and a gate may use fewer connections than it is allowed.
    """
    baseline, candidate = pairing.baseline.run, pairing.candidate.run
    if baseline.connections != candidate.connections or (pairing.gate and candidate.connections != "1"):
        return None
    pairs = [each for each in pairing.pairs.values() if each.baseline.cell.bin == bin]
    times = [(baseline.seconds([before]), candidate.seconds([after])) for before, after in pairs]
    ratios = [after / before for before, after in times if before and after]
    return median(ratios) if ratios else None


def _row_line(pair: Pair) -> Line:
    line = {"row": pair.baseline.id, "bin": pair.baseline.cell.bin.label}
    for role, row in pair._asdict().items():
        outcomes = sorted({str(each.sample.label) for each in row.epochs if each.status != "missing"})
        line[role] = f"{row.ratio.value:.3f} {listing(outcomes)}"
    return line


def _set_up_differently(a: MrcrRun, b: MrcrRun) -> list[str]:
    """A phrase for each way in which two runs were set up differently."""
    first, second = (
        {**run.metadata, "model": run.model, "tags": listing(run.tags) or None, **run.settings}
        for run in (a, b)
    )
    return differing(first, second) + a.address.differences(b.address)


def _warnings(side: Contender, other: Contender) -> list[str]:
    """A line for each of a run's warnings, which says whether the other run has it too."""
    others = {warning.kind for warning in other.warnings}
    lines = []
    for warning in side.warnings:
        alone = "" if warning.kind in others else f", which the {other.role} does not have"
        rows = counted(warning.rows, "row")
        lines.append(f"The {side.role} has the warning {warning.kind} in {rows}{alone}. {warning.message}")
    return side.notes + lines
