"""What happens when Inspect removes or renames each of the internals that this package relies on."""

import importlib
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

import pytest
from inspect_ai.model import get_model
from inspect_ai.solver import solver

from inspect_tasks import with_retry
from inspect_tasks.internals import KNOWN_TO_WORK
from inspect_tasks.retry import retry as retry_task
from inspect_tasks.solvers import retry
from support.evals import failure, learner, metrics, quiz, reward, run, synthetic
from support.rows import deepmind_record, save
from support.shared import ROOT

VERSIONS = f"known to work: {KNOWN_TO_WORK[0]}"


@pytest.fixture
def remove(monkeypatch):
    """Makes a name fail to import, while the rest of Inspect, which has imported it already, still works."""

    def from_its_module(path):
        module, name = f"inspect_ai.{path}".split(":")
        real = importlib.import_module(module)
        assert hasattr(real, name)

        class Changed(ModuleType):
            def __getattr__(self, wanted):
                if wanted == name and "internals" in sys._getframe(1).f_globals["__name__"]:
                    raise AttributeError(wanted)
                return getattr(real, wanted)

        monkeypatch.setitem(sys.modules, module, Changed(module))

    return from_its_module


def with_a_second_model():
    return with_retry(quiz(model_roles={"retry": learner()}))


NEEDED = {
    "_util.entrypoints:ensure_entry_points": lambda: retry_task("mrcr", source="synthetic"),
    "_util.registry:registry_find": lambda: retry_task("mrcr", source="synthetic"),
    "_util.registry:REGISTRY_INFO": lambda: with_retry(quiz()),
    "util._sandbox.registry:registry_find_sandboxenv": lambda: retry_task(lambda: quiz(sandbox="local")),
    "util._sandbox.context:sandbox_environments_context_var": lambda: with_retry(quiz(sandbox="local")),
    "model._model:active_model_context_var": with_a_second_model,
    "model._generate_config:active_generate_config_context_var": with_a_second_model,
    "scorer._score:_scorers": lambda: quiz(solver=retry()),
    "scorer._score:_scorer_names": lambda: quiz(solver=retry()),
    "_eval.task.task:task_score_names": lambda: with_retry(quiz()),
}


def why_it_stopped(make_the_task, model):
    try:
        task = make_the_task()
    except RuntimeError as error:
        return str(error)
    return failure(task, model)


@pytest.mark.parametrize("path", NEEDED)
def test_without_what_a_score_depends_on_the_task_stops_before_any_request(remove, path):
    remove(path)
    model = learner()
    assert VERSIONS in why_it_stopped(NEEDED[path], model)
    assert model.api.requests == []
    assert metrics(run(synthetic()), "ratio")["mean"] == 1


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(quiz())], ids=["mrcr", "retry"])
def test_where_metrics_could_not_find_the_unscored_samples_the_task_is_not_made(remove, task):
    remove("_eval.task.results:eval_results")
    with pytest.raises(RuntimeError, match=VERSIONS):
        task()


@pytest.mark.parametrize(
    ("name", "changed"),
    [("stderr", lambda cluster: lambda scores: 0), ("match", lambda: lambda state, target: None)],
    ids=["a closure's variable", "a scorer's metrics"],
)
def test_where_metrics_cannot_be_read_a_retry_stops(monkeypatch, name, changed):
    monkeypatch.setattr(f"inspect_tasks.internals.scoring.{name}", changed)
    assert VERSIONS in why_it_stopped(lambda: with_retry(quiz()), learner())


@pytest.mark.parametrize(
    "path", ["log._transcript:_transcript", "log._samples:_sample_active", "_eval.loader:create_tasks"]
)
def test_without_what_only_cost_or_speed_depends_on_there_is_one_warning(remove, warnings, path, monkeypatch):
    remove(path)
    monkeypatch.setattr("inspect_tasks.solvers.mrcr.set_up.LOGGED_CHARS", 0)
    source = save([deepmind_record(0, 1), deepmind_record(0, 2)], Path("rows.csv").absolute())
    task = os.path.relpath(ROOT / "inspect_tasks/mrcr.py")
    log = run(task, task_args={"source": str(source)})
    assert metrics(log, "ratio")["mean"] == 1
    assert [VERSIONS in each for each in warnings] == [True]


def without(api, name):
    """Makes a provider lack an attribute in this package's eyes."""

    class Changed(type(api)):
        def __getattribute__(self, wanted):
            if wanted == name and sys._getframe(1).f_globals["__name__"].startswith("inspect_tasks"):
                raise AttributeError(wanted)
            return super().__getattribute__(wanted)

    Changed.__registry_info__ = type(api).__dict__.get("__registry_info__")
    api.__class__ = Changed


@pytest.mark.parametrize("task", [synthetic, lambda: with_retry(quiz())], ids=["mrcr", "retry"])
@pytest.mark.parametrize("name", ["should_retry", "is_auth_failure", "max_tokens", "on_response", "client"])
def test_the_guard_stops_the_task_where_a_method_that_it_needs_is_gone(chat, task, name):
    model = get_model("openai-api/stub/m", memoize=False)
    without(model.api, name)
    assert VERSIONS in failure(task(), model)
    assert chat.requests == []


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("openai/gpt-4o", "client"),
        ("groq/m", "client"),
        ("bedrock/m", "resolved_read_timeout"),
        ("mistral/m", "conversation_api"),
    ],
)
def test_the_guard_warns_once_where_only_a_convenience_is_gone(chat, warnings, model, name):
    address = chat.url + ("/v1" if model.startswith("openai") else "")
    arguments = {"mistral/m": {"api_key": "none", "conversation_api": False}, "bedrock/m": {}}
    made = get_model(model, base_url=address, memoize=False, **arguments.get(model, {"api_key": "none"}))
    without(made.api, name)
    assert metrics(run(synthetic(per_bin=2), made), "ratio")["mean"] == 1
    assert [VERSIONS in each for each in warnings] == [True]


def test_a_retry_grades_no_reply_that_bypassed_the_guard(monkeypatch):
    monkeypatch.setattr("inspect_tasks.solvers.attempts.making.guarded", lambda _: nullcontext())
    assert "bypassed this task's check" in failure(with_retry(quiz()), learner())


def test_a_retrys_solver_may_take_its_answer_from_another_model_but_not_from_a_copy_of_its_own(chat):
    def asking(name):
        async def solve(state, _):
            state.output = await get_model(name, memoize=False).generate(state.messages)
            return state

        return with_retry(quiz(solver=solver(lambda: solve)()), max_attempts=1)

    chat.behaviour = lambda _: "4"
    assert reward(run(asking("openai-api/stub/other"), "openai-api/stub/m"))["reward"] == 1
    assert "call get_model() with no name" in failure(asking("openai-api/stub/m"), "openai-api/stub/m")
