"""One MRCR run's own section: its JSON as tables, and its plots."""

from functools import partial
from typing import Any

from inspect_tasks.commands.formats.tables import Plain, Plot, Section, Table, picked, rough, with_shares
from inspect_tasks.commands.report.mrcr.charts import draw_depths, draw_needles, draw_outcomes
from inspect_tasks.commands.report.mrcr.figures import PUBLISHED_AUCS, MrcrReport
from inspect_tasks.commands.report.mrcr.losses import outcomes_key
from inspect_tasks.commands.report.run_report import repeats_table
from inspect_tasks.mrcr_stopping.effective_length import sureness
from inspect_tasks.stats.intervals import Estimate

_FIGURES = (*Estimate._fields, "lenient", "scored", "selected")
_ABOUT_THE_COLUMNS = (
    "The lenient score forgives text before the required prefix, and whitespace around the needle. Each row "
    "has one status: graded; refused, as too long or by a filter, which scores 0; doubtful, where the server "
    "seems at fault; or missing, if it failed or never ran."
)
_ABOUT_RECALL = (
    "With reshuffled needles, the published answer is a wrong needle. A model that returns it more often "
    "than by chance has memorised it."
)
_PLOTS = {
    "depth": ("Score by needle depth and length", draw_depths),
    "outcomes": ("Outcomes by length", draw_outcomes),
    "needles": ("Needle asked against needle returned", draw_needles),
}


def of_a_run(report: MrcrReport) -> Section:
    plots = [
        Plot(f"{name}-{report.number}", title, [report.under_a_plot()], partial(draw, run=report.run))
        for name, (title, draw) in _PLOTS.items()
        if report.scored
    ]
    return Section(report.title("MRCR"), report.facts(), _tables(report), plots=plots, anchor=report.anchor)


def _tables(report: MrcrReport) -> list[Table]:
    fields = report.as_json()
    overall = _flat(report.overall.as_json()) | report.cost_column()
    overall["official"] = "yes" if fields["official"] else "no"
    cells = [
        _flat(cell) | {"seconds": rough(cell["seconds"]), "warnings": " ".join(cell["warnings"])}
        for cell in fields["cells"]
    ]
    lengths = [
        {
            "needles": needles,
            "threshold": Plain(report.threshold),
            "effective_context": each.length.tokens,
            "bound": "exact" if each.length.exact else "at least",
            "shown": f"{each.length.as_text()} {sureness(each)}".strip(),
        }
        for needles, each in report.effective.items()
    ]
    questions = []
    if published := fields["published_questions"]:
        total = {"needles": "all", "bin": "all", **published}
        questions = [picked(each, "needles", "bin", *_FIGURES) for each in [total, *published["cells"]]]
    cumulative = [{"needles": int(needles), **_flat(each)} for needles, each in fields["to_128k"].items()]
    edges = dict.fromkeys([*PUBLISHED_AUCS, *(edge for area in fields["auc"].values() for edge in area)])
    areas = [
        {"needles": int(needles), **{f"auc_{edge}": area.get(edge) for edge in edges}}
        | {
            f"auc_{edge}_{end}": fields["auc_interval"][needles].get(edge, {}).get(end)
            for edge in edges
            for end in Estimate._fields[1:]
        }
        for needles, area in fields["auc"].items()
        if area
    ]
    means = [{"needles": int(needles), **each} for needles, each in fields["by_needles"].items()]
    outcomes = [
        {**line, "lost": (fields["lost"] or {}).get(line["outcome"])}
        for line in with_shares("outcome", fields["outcomes"], sum(fields["outcomes"].values()))
    ]
    answers = []
    if found := fields["published_answers"]:
        answers = [found | {"by_chance": Plain(found["by_chance"]), "p_value": Plain(found["p_value"])}]
    occurring = [outcome for outcome, count in fields["outcomes"].items() if count]
    return [
        Table("overall", "Score on all rows", [overall], notes=[_ABOUT_THE_COLUMNS]),
        Table("by_needles", "Score by needle count", means if len(means) > 1 else []),
        repeats_table(fields["repeats"]),
        Table("cells", "Score by needle count and length bin", cells),
        Table("effective_context", "Usable length", lengths),
        Table("ordinals", "Score by the needle's position (1 is the earliest)", fields["ordinals"]),
        Table("published_questions", "Score on the published questions alone", questions),
        Table("to_128k", "Score on all rows up to 128k tokens", cumulative),
        Table("auc", "Area under the curve of score against length (AUC)", areas),
        Table(
            "published_answers", "Wrong needles that are the published answer", answers, notes=[_ABOUT_RECALL]
        ),
        Table("outcomes", "Outcomes of the responses", outcomes, notes=outcomes_key(occurring)),
    ]


def _flat(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary with a column for each status."""
    return {**{name: value for name, value in summary.items() if name != "standings"}, **summary["standings"]}
