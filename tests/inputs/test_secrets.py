"""No command prints a secret or a path that the user did not give."""

import json
from pathlib import Path

import pytest
from inspect_ai import eval
from inspect_ai.model import ModelAPI, ModelOutput, modelapi
from inspect_ai.solver import solver

from inspect_tasks import with_retry
from inspect_tasks.inputs.secrets import public_url, short_hash, without_secrets
from inspect_tasks.mrcr import mrcr
from inspect_tasks.retry import retry
from support.chat import nested
from support.evals import NO_LIVE_VIEW, command, quiz, report, run, synthetic


@modelapi("takes-anything")
class TakesAnything(ModelAPI):
    def __init__(self, model_name, base_url=None, **_):
        super().__init__(model_name, base_url)

    async def generate(self, *_, **__):
        return ModelOutput.from_content(self.model_name, "No.")


@solver
def logs_in(credentials, server):
    async def solve(state, generate):
        return await generate(state)

    return solve


def urls(secret, host="host.invalid"):
    """Each is given to a model or a solver that sends nothing, or has a closed port for its host."""
    return [
        f"http://user:{secret}@{host}/v1",
        f"http://{secret}@{host}",
        f"http://{host}/v1?api-key={secret}",
        f"http://{host}/{secret}/v1",
        f"http://{host}/v1#{secret}",
    ]


def arguments(secret):
    nested = {"default_query": {"k": secret}, "headers": {f"Authorization:{secret}": None}, "more": [secret]}
    under_harmless_names = {"tokenizer": urls(secret)[0], "provider": {"login": secret, f"a:{secret}": 1}}
    in_urls = {f"endpoint{number}": url for number, url in enumerate(urls(secret))}
    return {"credentials": secret, "pin": 20260101} | nested | under_harmless_names | in_urls


def run_with_it_everywhere(secret, folder):
    url = f"http://{secret}:{secret}@host.invalid/{secret}/v1?key={secret}#{secret}"
    options = NO_LIVE_VIEW | {
        "model": "takes-anything/m",
        "model_args": arguments(secret),
        "model_base_url": url,
        "extra_body": {"user_key": secret},
        "extra_headers": {"X-Login": secret},
        "metadata": {"api_key": secret, "server": url},
    }
    (log,) = eval(synthetic(), solver=logs_in(secret, url), log_dir=f"{folder}/mrcr", **options)
    base = retry(base=lambda login: quiz(), base_kwargs={"login": secret})
    eval(base, log_dir=f"{folder}/retry", **options)
    return log, options


def test_a_secret_in_every_place_is_in_no_output(warnings, closed_port, monkeypatch):
    secret, other = "Zq9abcde_fgh123", "Zq9Abc12.~+=!-XYZ789"
    log, _ = run_with_it_everywhere(secret, "logs/a")
    _, options = run_with_it_everywhere(other, "logs/b")
    (refused,) = eval(synthetic(per_bin=2, skip=log.location), log_dir="logs/c", **options)

    results = [command("report", "logs", "--combine", "--html", "page.html")]
    results += [command("report", "logs", "--format", each) for each in ("markdown", "latex", "csv", "json")]
    for format in ("table", "markdown", "json"):
        results.append(command("compare", "logs/a/mrcr", "logs/b/mrcr", "--format", format, status=4))
    results.append(command("compare", "logs/a/mrcr", "logs", status=1))
    for url in urls(secret, closed_port.removeprefix("http://")):
        monkeypatch.setenv("INSPECT_TASKS_DEEPMIND_URL", url)
        results.append(command("report", url.replace("/v1", "/a.eval"), status=1))
        for each in ("source=deepmind", f"source={url}", f"skip={url}", f"credentials={secret}"):
            results.append(command("plan", "-Tsource=synthetic", f"-T{each}", status=1))
            results.append(command("export", "--format=rows", "-Tsource=synthetic", f"-T{each}", status=1))

    printed = [*warnings, refused.error.message, Path("page.html").read_text()]
    printed += [result.output for result in results]
    # Tables break lines, and Markdown and LaTeX escape.
    text = "".join("".join(printed).replace("\\", "").split())
    assert "credentials=(hidden" in text
    assert "skip:" in refused.error.message
    assert "credentials" in refused.error.message
    assert [text[max(text.find(part) - 80, 0) :][:200] for part in ("Zq9", "20260101") if part in text] == []


def test_runs_are_told_apart_by_a_hidden_value_and_joined_if_it_is_the_same():
    for secret in ("hunter2", "hunter3", "hunter2"):
        run(synthetic(), "takes-anything/m", model_args={"credentials": secret, "dtype": "fp8", "tp": 2})
    found = report("logs", "--combine")
    first, second = found["runs"]
    assert first["label"].partition(": ")[2] != second["label"].partition(": ")[2]
    assert (first["settings"]["dtype"], first["settings"]["tp"], len(first["logs"])) == ("fp8", 2, 2)
    assert short_hash("hunter2") not in json.dumps(found)


def test_harmless_values_are_shown_at_any_depth():
    given = {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}, "provider": {"order": ["a"]}}
    assert without_secrets(given) == given


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://localhost:8000/v1", "http://localhost:8000/v1"),
        ("https://me:p@ss/word@host/api/v1?key=1", "https://host/api/v1"),
        ("me:password@host:80/v1", "host:80/v1"),
        ("https://host/v1?key=a@b", "https://(hidden)"),
        ("s3://key:secret@bucket/my logs/a.eval", "s3://bucket/my logs/a.eval"),
        ("https://host/sk-1/v1", f"https://host/~{short_hash('sk-1')}/v1"),
    ],
)
def test_a_url_keeps_only_what_is_harmless_however_often_it_is_shown(url, shown):
    assert public_url(url) == public_url(shown) == shown


def test_an_address_from_the_environment_is_logged_and_a_hubs_is_named_without_its_secret(
    chat, monkeypatch, use_hub, closed_port
):
    monkeypatch.setenv("STUB_BASE_URL", f"{chat.url}/Zq9key/v1")
    log = run(synthetic(), "openai-api/stub/m")
    assert log.samples[0].scores["outcome"].metadata["base_url"].endswith("/v1")
    assert "Zq9" not in log.samples[0].model_dump_json(include={"scores", "output"})
    use_hub(closed_port.replace("://", "://me:Zq9@"))
    with pytest.raises(ValueError, match="Could not download") as caught:
        mrcr(needles=2)
    assert "Zq9" not in str(caught.value)


def test_no_format_has_a_path_that_the_user_did_not_give(tmp_path):
    name = Path(run(synthetic(), log_dir="logs/new").location).name
    run(quiz(), "takes-anything/m")
    Path("logs/2026-01-01T00-00-00_mrcr_x.eval").write_text("Damaged.")
    options = ["logs", "gone.eval", "--html", "page.html", "--plots", "plots", "--format"]
    printed = [command("report", *options, each).output for each in ("markdown", "json")]
    printed += [command("report", "logs", "--format", each).output for each in ("csv", "latex", "table")]
    written = [path.read_text() for path in (Path("page.html"), *Path("plots").glob("*.[ts][xv][tg]"))]
    assert [text for text in printed + written if tmp_path.name in text] == []
    assert name in written[0]
    assert report()["runs"][0]["logs"] == [f"logs/new/{name}"]


def test_a_log_is_read_once_under_the_name_that_it_was_given(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    name = Path(run(synthetic()).location).name
    for place in ("~/logs", f"~/logs/{name}"):
        assert [each["log"] for each in report(place)["runs"]] == [f"~/logs/{name}"]
    assert len(report("logs", "logs/../logs", tmp_path / "logs" / name)["runs"]) == 1


@pytest.mark.parametrize("wrap", [lambda task: task, with_retry], ids=["mrcr", "retry"])
def test_a_key_in_a_url_that_a_refusal_quotes_is_in_no_format(served, wrap):
    served(
        wrap(synthetic()), lambda _: nested("The prompt is too long for https://gateway.test/v1?key=HUNTER2.")
    )
    formats = ("table", "markdown", "latex", "csv", "rows", "json")
    printed = [command("report", "logs", "--format", each).stdout for each in formats]
    command("report", "logs", "--html", "page.html")
    for text in (*printed, Path("page.html").read_text(encoding="utf-8")):
        assert "gateway.test" in text
        assert "HUNTER2" not in text
