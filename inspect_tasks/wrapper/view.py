"""How `inspect view` first shows the samples of a retry's log."""

from inspect_ai.viewer import ScoreColorScale, TaskSamplesColumn, TaskSamplesView, ViewerConfig


def retry_view(base: ViewerConfig | None) -> ViewerConfig | None:
    """The base's view, if it lists its columns, with the reward and the number of attempts added."""
    view = base.task_samples_view if base else None
    if base is None or not isinstance(view, TaskSamplesView) or view.columns is None:
        return base
    added = [TaskSamplesColumn.score("retry_reward", key) for key in ("reward", "attempts_used")]
    scales = dict(view.score_color_scales or {})
    scales["reward"] = ScoreColorScale(palette="good-high", min=0, max=1)
    view = view.model_copy(update={"columns": view.columns + added, "score_color_scales": scales})
    return base.model_copy(update={"task_samples_view": view})
