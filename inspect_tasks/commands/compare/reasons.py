"""Why `inspect-tasks compare` did not pass a candidate, and what would decide."""

import math

from inspect_tasks.commands.compare.pairing import Pairing
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.run_settings import may_sample
from inspect_tasks.regression.findings import Findings, further_rows
from inspect_tasks.regression.wording import below_the_floor, losses, quoted_error, unsettled
from inspect_tasks.results.contenders import COMPLETE_THE_RUN, compared
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.warnings import mrcr_warnings

_SAMPLES_SEARCHED = 5


def why_broken(run: MrcrRun) -> str | None:
    """What kept a run from giving a result, as the end of a sentence; None if nothing did."""
    headers = [part.header for part in (run.parts if run.unfinished_ids else run.parts[-1:])]
    errors = [sample.summary.error for sample in run.samples if sample.summary.error]
    errors += [header.error.message for header in headers if header.error]
    statuses = {header.status for header in headers}
    if "error" in statuses:
        return f"ended in an error. {quoted_error(errors)}"
    if statuses != {"success"}:
        cause = quoted_error(_failed_requests(run))
        return f"was interrupted. Finish it with inspect eval-retry. {cause}".strip()
    if not any(each.is_result for each in run.statuses):
        kinds = listing(warning.kind for warning in mrcr_warnings(run) if warning.kind != "gate")
        return f"has no graded or refused row. {quoted_error(errors) or f'Its warnings are: {kinds}.'}"
    return None


def _failed_requests(run: MrcrRun) -> list[str]:
    """The errors of an interrupted run's requests. Those that were still being retried are only in events."""
    interrupted = [sample for sample in run.samples if not sample.is_finished][:_SAMPLES_SEARCHED]
    events = (event for sample in interrupted for event in sample.read_events())
    return [
        event.error
        for event in events
        if event.event == "model" and event.error and "Cancel" not in event.error
    ]


def reasons(pairing: Pairing, findings: Findings) -> list[str]:
    """A sentence for each test that keeps the verdict from being `pass`, and then what would decide."""
    if findings.verdict == "pass":
        return []
    verb = "is" if findings.verdict == "fail" else "may be"
    shortfalls = [f"worse {loss}" for loss in losses(findings)] + below_the_floor(findings)
    return [f"The candidate {verb} {each}." for each in shortfalls] + what_would_decide(pairing, findings)


def what_would_decide(pairing: Pairing, findings: Findings) -> list[str]:
    if not findings.is_open:
        return []
    pairs = compared(pairing.pairs.values())
    candidate = pairing.candidate.run
    lines = unsettled("baseline", {each.baseline.id: each.baseline.status for each in pairs})
    if candidate.gate:
        lines += unsettled("candidate", {row.id: row.status for row in candidate.rows})
        lines.append(f"The gate did not run all the rows. {COMPLETE_THE_RUN}")
    else:
        lines += unsettled("candidate", {each.candidate.id: each.candidate.status for each in pairs})
    if not findings.could_show_a_loss:
        lines.append(
            "The baseline's mean, with 0 for a doubtful or missing row, is not above the margin. Use rows on "
            "which it scores more, or a smaller --margin."
        )
    return lines or [_more_rows(pairing, findings)]


def _more_rows(pairing: Pairing, findings: Findings) -> str:
    """How many more rows would decide, and whether the data has them. If not, what else would help."""
    baseline = pairing.baseline.run
    more = further_rows(pairing.rows, findings.margins, findings.floor)
    if more is None:
        return "The difference lies so near a margin that more rows are unlikely to decide."
    left = sum(baseline.rows_in_source(cell) - baseline.published_rows(cell) for cell in baseline.cells)
    if baseline.has_further_questions:
        more = math.ceil(more * sum(map(baseline.published_rows, baseline.cells)) / len(baseline.rows))
    rounded = float(f"{more:.2g}")
    needed = f"If further rows are like these, about {rounded:,.0f} more for each run would give a verdict"
    if more <= left:
        return f"{needed}."
    others = [] if baseline.has_further_questions else ["with -T every_needle=true"]
    if any(may_sample(run.header.eval, run.header.plan) for run in (baseline, pairing.candidate.run)):
        others.append("with --temperature 0" if "seed" in baseline.settings else "with one --seed")
    instead = f" For a narrower interval, run both again {' or '.join(others)}." if others else ""
    available = f"only {left:,}" if left else "no"
    return f"{needed}, but the data has {available} more in these bins.{instead}"
