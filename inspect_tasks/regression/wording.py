"""A verdict and its grounds, in words."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from inspect_tasks.inputs.arguments import counted, listing
from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.regression.findings import Findings

_IDS_SHOWN = 20
_ERROR_CHARS = 300
_SKIP = "add -T skip=ITS_LOG to its command to run just those, and compare the folder with both logs."
_REMEDIES = {
    "missing": f"are missing. If they failed, use inspect eval-retry. If they never ran, {_SKIP}",
    "doubtful": "are doubtful, which means that the server or a setting seems to have lowered their scores. "
    f"Fix the cause, which the warnings name. If that changes no setting of the run, {_SKIP}",
}


def headline(findings: Findings) -> str:
    """The verdict, and its ground. A regression is a loss of more than a margin."""
    if findings.verdict == "pass":
        overall, in_a_bin = findings.margins
        floor = "" if findings.floor is None else f" Its mean is above the floor of {findings.floor:g}."
        return (
            f"pass: no regression. The candidate is not worse than the baseline by more than {overall:g} "
            f"overall, nor by more than {in_a_bin:g} in any length bin.{floor}"
        )
    if findings.verdict == "fail":
        regression = "a regression. The" if losses(findings) else "the"
        shortfall = _shortfall(findings, "worse than the baseline", "and")
        return f"fail: {regression} candidate is {shortfall}.{_worst_bin(findings)}"
    shortfall = _shortfall(findings, "worse", "or")
    if findings.verdict == "worse":
        places = ["overall"] if findings.overall.interval.high < 0 else []
        places += [f"in {bin.label}" for bin, finding in findings.bins.items() if finding.interval.high < 0]
        still_open = f" Whether it is {shortfall} is open." if shortfall else ""
        said = f"worse: the candidate is worse than the baseline {' and '.join(places)}."
        return said + still_open + _worst_bin(findings)
    if not shortfall:
        return "undecided: the baseline scores too little for a regression to show."
    return f"undecided: these rows cannot tell whether the candidate is {shortfall}."


def _worst_bin(findings: Findings) -> str:
    """A further sentence on the bin that lost most, if there are several."""
    lost = {
        bin: (fmean(row.baseline.low - row.candidate.high for row in finding.rows), len(finding.rows))
        for bin, finding in findings.bins.items()
        if finding.rows
    }
    worst = max(lost, key=lost.__getitem__, default=None)
    if worst is None or len(findings.bins) < 2 or lost[worst][0] <= 0:
        return ""
    return f" It lost most in {worst.label}: {lost[worst][0]:.3f} on {counted(lost[worst][1], 'row')}."


def quoted_error(errors: Sequence[str]) -> str:
    """A sentence that quotes the first of these errors, if any. Only its end, as it can hold the request."""
    if not errors:
        return ""
    return f"The first error ends: {with_public_urls(' '.join(errors[0].split()))[-_ERROR_CHARS:]}"


def losses(findings: Findings) -> list[str]:
    """The losses whose own test gave the whole verdict, such as `by more than 0.1 in 8k-16k`."""
    verdict = findings.of_the_tests
    found = []
    if findings.overall.verdict == verdict:
        found.append(f"by more than {findings.margins.overall:g} overall")
    if bins := [bin.label for bin, finding in findings.bins.items() if finding.verdict == verdict]:
        found.append(f"by more than {findings.margins.in_a_bin:g} in {listing(bins)}")
    return found


def unsettled(role: str, statuses: Mapping[str, str]) -> list[str]:
    """A line on a run's missing rows, and one on its doubtful ones, where it has any."""
    lines = []
    for status, remedy in _REMEDIES.items():
        ids = [id for id, own in statuses.items() if own == status]
        shown = ",".join(ids[:_IDS_SHOWN])
        if len(ids) > _IDS_SHOWN:
            shown += f" and {len(ids) - _IDS_SHOWN:,} more"
        if ids:
            lines.append(f"In the {role}, the rows {shown} {remedy}")
    return lines


def _shortfall(findings: Findings, worse: str, conjunction: str) -> str:
    """The tests that gave the whole verdict, as one phrase; empty if none did."""
    joined = f" {conjunction} ".join
    lost = losses(findings)
    return joined(([f"{worse} {joined(lost)}"] if lost else []) + below_the_floor(findings))


def below_the_floor(findings: Findings) -> list[str]:
    gave_the_verdict = findings.own_mean and findings.own_mean.verdict == findings.of_the_tests
    return [f"below the floor of {findings.floor:g}"] if gave_the_verdict else []
