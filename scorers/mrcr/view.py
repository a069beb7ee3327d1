"""How MRCR's outcomes are shown, and how `inspect view` first shows the samples of its log."""

from typing import Literal, NamedTuple

from inspect_ai.viewer import ScoreColorScale, TaskSamplesColumn, TaskSamplesView, ViewerConfig

_ZERO_TO_ONE = ScoreColorScale(palette="good-high", min=0, max=1)


class Look(NamedTuple):
    in_the_viewer: Literal["good", "info", "warn", "bad", "muted"]
    in_a_plot: str
    in_words: str


LOOKS = {
    "exact": Look("good", "#1b7837", "right copies, apart from whitespace around them"),
    "inexact": Look("info", "#a6dba0", "inexact copies of the right needle"),
    "bad_prefix": Look(
        "warn", "#fee090", "right copies that do not start with the random prefix that the prompt asks for"
    ),
    "output_cut": Look("warn", "#fdae61", "truncated responses"),
    "input_cut": Look("warn", "#9970ab", "prompts that the server truncated"),
    "overflow": Look("warn", "#2166ac", "prompts that were refused as too long"),
    "blocked": Look("warn", "#92c5de", "rows that a content filter blocked"),
    "wrong_nth": Look("bad", "#d73027", "wrong needles"),
    "distractor": Look("bad", "#7f1d1d", "replies to other requests"),
    "other": Look("muted", "#999999", "responses that are no close copy of any reply"),
}
"""Each outcome's colours and meaning, in the order in which a plot stacks them."""


def mrcr_view() -> ViewerConfig:
    shown = [
        *(TaskSamplesColumn(id=id) for id in ("sampleStatus", "sampleId", "input")),
        *map(TaskSamplesColumn.score, ("ratio", "lenient_ratio", "outcome")),
    ]
    hidden = [TaskSamplesColumn(id=id, visible=False) for id in ("target", "answer")]
    view = TaskSamplesView(
        name="MRCR",
        columns=shown + hidden,
        multiline=False,
        color_scales_enabled=True,
        score_color_scales={
            "ratio": _ZERO_TO_ONE,
            "lenient_ratio": _ZERO_TO_ONE,
            "outcome": {name: look.in_the_viewer for name, look in LOOKS.items()},
        },
    )
    return ViewerConfig(task_samples_view=view)
