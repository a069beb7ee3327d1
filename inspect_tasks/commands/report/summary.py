"""The answer with which a report begins: which run is the best, and whether the rows show that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from inspect_tasks.commands.formats.tables import Section, Table, figure_text, signed, with_interval
from inspect_tasks.commands.report.differences import Comparison, between
from inspect_tasks.commands.report.footnotes import Marks, all_letters, letters
from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.mrcr.ranking import Ranked, best_first, ranked_groups, whole_runs
from inspect_tasks.commands.report.retry.alone import IN_THE_END
from inspect_tasks.commands.report.retry.differences import feedback_against_resampling
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.retry.first_table import most_solved_first
from inspect_tasks.commands.report.retry.methods import NAMES, Methods
from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.mrcr_stopping.effective_length import Effective
from inspect_tasks.stats.intervals import Estimate, estimate


@dataclass(frozen=True)
class Summary:
    """Writes a few sentences on runs that have the same data."""

    comparisons: Sequence[Comparison]
    marks: Marks
    percent: bool

    def of_mrcr(self, reports: Sequence[MrcrReport]) -> Section:
        """The best run and each run's usable length, at the highest needle count that any has."""
        needles = max((cell.needles for each in reports for cell in each.cells), default=0)
        ordered = best_first(reports, needles)
        groups = ranked_groups(whole_runs(reports, needles), needles)
        sentences = [f"The gate on {each.name}, {each.run.verdict}" for each in reports if each.run.verdict]
        sentences += [self._best(groups[0], needles, len(ordered))] if groups else []
        names = defaultdict(list)
        for each in sorted(ordered, key=lambda each: -each.effective[needles].length.tokens):
            effective = each.effective[needles]
            marks = letters(each.warnings_on_its_length(needles), self.marks)
            length, marked = effective.length.in_words, f" ({marks})" if marks else ""
            names[f"{length} (score ≥ {each.threshold:g})"].append(each.name + marked)
            if each is ordered[0] and not each.run.gate:
                whose = "Its usable length" if groups else f"The usable length of {each.name}"
                meaning = f"up to which its mean score stays at {each.threshold:g} or more"
                sentences.append(f"{whose}, {meaning}, is {length}{marked}{_if_unsure(effective)}.")
        rows = [{"usable length": length, "runs": listing(own)} for length, own in names.items()]
        table = Table(
            "usable", f"Each run's usable length with {needles} needles", rows if len(ordered) > 1 else []
        )
        return Section(
            f"Summary of MRCR on {reports[0].run.data}", notes=[" ".join(sentences)], tables=[table]
        )

    def _best(self, ranked: Ranked, needles: int, runs_in_all: int) -> str:
        (first, *others), auc = ranked
        figures = first.published or first
        score = figures.areas(needles).get(auc or "") or figures.mean_with(needles)
        measure = f"an area under the curve (AUC {auc})" if auc else "a mean score"
        questions = " on the published questions" if first.published else ""
        opening = (
            f"With {needles} needles, {first.name} has {measure} of {self._figure(score, first)}{questions}"
        )
        if not others:
            return f"{opening}."
        scope = {"needles": needles, "auc": auc} if auc else {"needles": needles}
        close = []
        for other in others:
            pair = (
                (first.published, other.published) if first.published and other.published else (first, other)
            )
            leads = [each.estimate for each in between(self.comparisons, *pair) if each.scope == scope]
            if not (leads and leads[0].is_positive):
                close.append(other.name)
        among = "" if len(others) + 1 == runs_in_all else f" of the {len(others) + 1} that ran the same rows"
        if not close:
            return f"{opening}, and is the best run{among} by a statistically significant lead."
        how_many = "any" if len(close) == len(others) else len(close)
        rivals = close[0] if len(close) == 1 else f"{how_many} of the other {len(others)}"
        return f"{opening} and comes first{among}, but is not significantly better than {rivals}."

    def of_retries(self, reports: Sequence[RetryReport]) -> Section:
        """The retry that solves most, and feedback's lead over resampling, or else its own over the next."""
        first, *others = most_solved_first(reports)
        sentences = [self._share_solved(first)] if first.solved else []
        leads = [
            each for each in feedback_against_resampling(reports, self.comparisons) if each.of != "reward"
        ]
        for other in others:
            if first.is_single or other.is_single or first.stopped_by == other.stopped_by:
                measure = first.lead[0] or other.lead[0] or "solved"
                found = between(self.comparisons, first, other)
                leads += [each for each in found if each.of == measure or each.measure == IN_THE_END]
        if leads:
            pair = [
                each for each in leads if (each.a, each.b, each.of) == (leads[0].a, leads[0].b, leads[0].of)
            ]
            sentences.append(self._lead(max(pair, key=_how_telling), first))
        sentences += dict.fromkeys(each.what_is_solved for each in reports)
        return Section(f"Summary of retry on {first.run.data}", notes=[" ".join(filter(None, sentences))])

    def _of_draws(self, report: RetryReport, draws: Methods) -> str:
        (name, best), count = report.lead, len(report.numbers)
        methods = best, draws.one_draw, draws.by_field["any_solved"]
        share, one, bound = (self._figure(estimate(each.solved[-1]), report) for each in methods)
        how = f"with {count} draws ({NAMES[name]}), against {one} with one" if name else "with one draw"
        upper = f"The upper bound pass@{count} is {bound}."
        return f'The run "{report.name}" solves a share of {share} {how}. {upper}'

    def _share_solved(self, report: RetryReport) -> str:
        if report.draws:
            return self._of_draws(report, report.draws)
        start, end = (self._figure(estimate(report.solved[at]), report) for at in (0, -1))
        sentence = f'The run "{report.name}" solves a share of {end}'
        if not report.is_single:
            sentence += f" by attempt {len(report.numbers)}, against {start} at its first"
            if report.stopped_by == "answer key":
                is_judged = any(each.judges for each in report.run.histories)
                sentence += (
                    f", with {'its grader' if is_judged else 'the ground truth'} to tell it when to stop"
                )
            if report.by_chance is not None:
                sentence += f" (guessing would solve {figure_text(report.by_chance, self.percent)})"
        return f"{sentence}."

    def _lead(self, lead: Comparison, first: RetryReport) -> str:
        terms = "In the end" if lead.measure == IN_THE_END else f"In {lead.measure}"
        if lead.scope:
            terms = f"If both may spend only {lead.column} per sample"
        difference = signed(lead.estimate, letters(lead.warnings, self.marks))
        figure = figure_text(difference, self.percent)
        verdict = "statistically significant" if difference.strong else "not statistically significant"
        whose = "its difference" if lead.a is first else f'the difference of "{lead.a.name}"'
        how = f" ({NAMES[lead.of]})" if lead.of in NAMES else ""
        return f'{terms}, {whose} from "{lead.b.name}"{how} is {figure}, which is {verdict}.'

    def _figure(self, figure: Estimate, report: RunReport) -> str:
        return figure_text(
            with_interval(figure, all_letters(report, self.marks), report.if_limited()), self.percent
        )


def _if_unsure(effective: Effective) -> str:
    """The end of a sentence on a length, if the confidence intervals allow others."""
    if not (effective.allowed and effective.length.decided) or len(set(effective.allowed)) == 1:
        return ""
    shortest, longest = effective.allowed
    return f", though the noise allows anything from {shortest.in_words} to {longest.in_words}"


def _how_telling(each: Comparison) -> tuple[bool, bool, bool, float]:
    """A sort key that prefers a comparison in the end, and then one at the highest equal cost."""
    return each.measure == IN_THE_END, "dollars" in each.scope, "tokens" in each.scope, each.order
