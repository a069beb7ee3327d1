"""How `inspect view` first shows the samples of an MRCR log."""

from inspect_ai.viewer import ScoreColorScale, TaskSamplesColumn, TaskSamplesView, ViewerConfig

_ZERO_TO_ONE = ScoreColorScale(palette="good-high", min=0, max=1)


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
            "outcome": {
                "exact": "good",
                "inexact": "info",
                "overflow": "warn",
                "blocked": "warn",
                "output_cut": "warn",
                "bad_prefix": "warn",
                "input_cut": "warn",
                "wrong_nth": "bad",
                "distractor": "bad",
                "other": "muted",
            },
        },
    )
    return ViewerConfig(task_samples_view=view)
