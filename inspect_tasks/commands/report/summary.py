"""The answer with which a report begins: which run is the best, and whether the rows show that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from inspect_tasks.commands.formats.tables import Section, Table, figure_text, with_interval
from inspect_tasks.commands.report.differences import Comparison, between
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
from inspect_tasks.stats.scores import RowScore


@dataclass(frozen=True)
class Summary:
    """Writes a few sentences on runs that have the same data."""

    comparisons: Sequence[Comparison]
    percent: bool
    borne: set[str] = field(default_factory=set)
    """The letters that its sentences bear so far."""

    def of_mrcr(self, reports: Sequence[MrcrReport]) -> Section:
        """The best run and each run's usable length, at the highest needle count that any has."""
        needles = max((cell.needles for each in reports for cell in each.cells), default=0)
        ordered = best_first(reports, needles)
        groups = ranked_groups(whole_runs(reports, needles), needles)
        sentences = [f"The gate on {each.name}, {each.run.verdict}" for each in reports if each.run.verdict]
        sentences += [self._best(groups[0], needles, len(ordered))] if groups else []
        if ordered and not ordered[0].run.gate:
            sentences.append(self._length(ordered[0], needles, was_named=bool(groups)))
        table = self._lengths(ordered if len(ordered) > 1 else [], needles)
        return Section(
            f"Summary of MRCR on {reports[0].run.data}", notes=[" ".join(sentences)], tables=[table]
        )

    def _length(self, report: MrcrReport, needles: int, was_named: bool) -> str:
        figures = _to_publish(report, needles)
        effective = figures.effective[needles]
        whose = "Its usable length" if was_named else f"The usable length of {report.name}"
        questions = "" if figures is report else " on the published questions"
        meaning = f"up to which its mean score stays at {report.threshold:g} or more"
        length = effective.length.in_words + _in_brackets(
            self._bearing(figures.letters_of_its_length(needles))
        )
        how = " by a search" if effective.is_by_search else ""
        return f"{whose}{questions}, {meaning}, is {length}{how}{_if_unsure(effective)}."

    def _lengths(self, reports: Sequence[MrcrReport], needles: int) -> Table:
        """The runs by their usable length, from the longest."""
        figures = {each: _to_publish(each, needles) for each in reports}
        names = defaultdict(list)
        for each in sorted(reports, key=lambda each: -figures[each].effective[needles].length.tokens):
            length = f"{figures[each].effective[needles].length.in_words} (score ≥ {each.threshold:g})"
            names[length].append(each.name + _in_brackets(figures[each].letters_of_its_length(needles)))
        questions = "" if set(figures.values()) == set(reports) else ", on the published questions"
        rows = [{"usable length": length, "runs": listing(own)} for length, own in names.items()]
        return Table("usable", f"Each run's usable length with {needles} needles{questions}", rows)

    def _best(self, ranked: Ranked, needles: int, runs_in_all: int) -> str:
        (first, *others), auc = ranked
        figures = _to_publish(first, needles)
        score = figures.areas(needles).get(auc or "") or figures.mean_with(needles)
        measure = f"an area under the curve (AUC {auc})" if auc else "a mean score"
        questions = "" if figures is first else " on the published questions"
        figure = self._figure(score, first, figures.if_limited_with(needles))
        opening = f"With {needles} needles, {first.name} has {measure} of {figure}{questions}"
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
        share, one, bound = (self._share(each.solved[-1], report) for each in methods)
        how = f"with {count} draws ({NAMES[name]}), against {one} with one" if name else "with one draw"
        upper = f"The upper bound pass@{count} is {bound}."
        return f'The run "{report.name}" solves a share of {share} {how}. {upper}'

    def _share_solved(self, report: RetryReport) -> str:
        if report.draws:
            return self._of_draws(report, report.draws)
        start, end = (self._share(report.solved[at], report) for at in (0, -1))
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
        difference = lead.shown
        self._bearing(difference.marks)
        figure = figure_text(difference, self.percent)
        verdict = "statistically significant" if difference.strong else "not statistically significant"
        whose = "its difference" if lead.a is first else f'the difference of "{lead.a.name}"'
        how = f" ({NAMES[lead.of]})" if lead.of in NAMES else ""
        return f'{terms}, {whose} from "{lead.b.name}"{how} is {figure}, which is {verdict}.'

    def _share(self, rows: Sequence[RowScore], report: RetryReport) -> str:
        return self._figure(estimate(rows), report, report.if_limited())

    def _figure(self, figure: Estimate, report: RunReport, remark: str) -> str:
        return figure_text(with_interval(figure, self._bearing(report.letters()), remark), self.percent)

    def _bearing(self, letters: str) -> str:
        """Note that a sentence bears these letters, and return them."""
        self.borne.update(letters)
        return letters


def _to_publish(report: MrcrReport, needles: int) -> MrcrReport:
    """The part of a run that a summary is about: under `every_needle`, the published questions."""
    return report.published if report.published and report.published.bins(needles) else report


def _in_brackets(marks: str) -> str:
    return f" ({marks})" if marks else ""


def _if_unsure(effective: Effective) -> str:
    """The end of a sentence on a length, if the confidence intervals allow others."""
    if not effective.length.decided or len(set(effective.allowed)) == 1:
        return ""
    shortest, longest = effective.allowed
    return f", though the noise allows anything from {shortest.in_words} to {longest.in_words}"


def _how_telling(each: Comparison) -> tuple[bool, bool, bool, float]:
    """A sort key that prefers a comparison in the end, and then one at the highest equal cost."""
    return each.measure == IN_THE_END, "dollars" in each.scope, "tokens" in each.scope, each.order
