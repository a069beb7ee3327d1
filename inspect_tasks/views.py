"""How `inspect view` first shows a log's samples."""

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


def retry_view(base: ViewerConfig | None) -> ViewerConfig | None:
    """The base's view, if it lists its columns, with the reward and the number of attempts added."""
    view = base.task_samples_view if base else None
    if base is None or not isinstance(view, TaskSamplesView) or view.columns is None:
        return base
    added = [TaskSamplesColumn.score("retry_reward", key) for key in ("reward", "attempts_used")]
    scales = {**(view.score_color_scales or {}), "reward": _ZERO_TO_ONE}
    view = view.model_copy(update={"columns": view.columns + added, "score_color_scales": scales})
    return base.model_copy(update={"task_samples_view": view})
