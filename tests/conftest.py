import gc
import logging
import os
import re
import shutil
import socket
from pathlib import Path

import anyio
import certifi
import pytest
import tiktoken
from huggingface_hub import constants
from hypothesis import settings
from inspect_ai import eval
from inspect_ai.util import warn_once

from inspect_tasks.mrcr_data.origins import PINNED
from support.chat import Chat
from support.evals import NO_LIVE_VIEW, WITHOUT_MONITORING
from support.hub import Hub
from support.rows import deepmind_record, openai_record, save
from support.shared import shared
from support.sizes import scaled

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=scaled(300))
settings.load_profile("seeded")
gc.set_threshold(50_000, 20, 20)


def pytest_runtest_logfinish():
    """With the providers' SDKs imported, a full collection takes seconds. So none looks at old objects."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def closed_port():
    """The URL of a loopback port that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def use_hub(monkeypatch):
    def point_at(url):
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    return point_at


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, use_hub, closed_port, hiding_folder, one_certificate):
    """No test reaches the network, or the user's caches, settings and logs."""
    for name in [name for name in os.environ if name.startswith(("INSPECT_", "HF_", "AWS_"))]:
        monkeypatch.delenv(name)
    # With no key at hand, Bedrock's client would look for one on the network.
    aws = {"ACCESS_KEY_ID": "none", "SECRET_ACCESS_KEY": "none", "DEFAULT_REGION": "us-east-1"}
    for name, value in (aws | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE", "HF_XET_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / ".hf" / name))
        monkeypatch.setattr(constants, name, str(tmp_path / ".hf" / name))
    # The hub's client has read this machine's settings already. The tests run with its defaults.
    for name in ("OFFLINE", "DISABLE_XET", "DISABLE_SYMLINKS", "DISABLE_SHARED_BLOBS"):
        monkeypatch.setattr(constants, f"HF_HUB_{name}", False)
    monkeypatch.setattr(constants, "AGENT_HARNESSES_PATH", str(tmp_path / ".hf" / "agents"), raising=False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", constants.DEFAULT_DOWNLOAD_TIMEOUT)
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".data"))
    monkeypatch.setenv("INSPECT_LOG_DIR", str(tmp_path / "logs"))
    # Under "none" Inspect still draws every table and traceback, which takes as long as the evaluation.
    monkeypatch.setenv("INSPECT_DISPLAY", "log")
    monkeypatch.setattr("inspect_ai._util.rich.rich_traceback", lambda *_, **__: "")
    # Inspect's control server and trace file take time. test_processes.py keeps them.
    for name, value in WITHOUT_MONITORING.items():
        monkeypatch.setenv(name, value)
    # No test uses TLS, and every client would read the system's certificates.
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("INSPECT_TASKS_DEEPMIND_URL", closed_port)
    monkeypatch.setenv("PYTHONPATH", str(hiding_folder))
    # Inspect would reuse an earlier test's model, with the address of a server that has gone.
    monkeypatch.setattr("inspect_ai.model._model._models", {})
    # Every gate that samples begins with this simulation.
    monkeypatch.setattr("inspect_tasks.mrcr_stopping.pass_rate._TRIALS", scaled(40))
    monkeypatch.chdir(tmp_path)
    use_hub(closed_port)

    def no_vocabulary(name):
        raise ConnectionError(name)

    monkeypatch.setattr(tiktoken, "get_encoding", no_vocabulary)


@pytest.fixture(scope="session")
def hiding_folder(tmp_path_factory):
    """The plug-in of inspect_evals takes as long to import as Inspect. An empty distribution hides it."""
    empty = tmp_path_factory.mktemp("hidden") / "inspect_evals-0.dist-info"
    empty.mkdir()
    (empty / "METADATA").write_text("Name: inspect_evals\nVersion: 0\n")
    return empty.parent


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """Xet's client does not start without a certificate."""
    file = tmp_path_factory.mktemp("certificates") / "one.pem"
    file.write_text(re.search(r"-+BEGIN.*?END CERTIFICATE-+", certifi.contents(), re.DOTALL)[0])
    return file


@pytest.fixture
def byte_tokens(monkeypatch):
    """A real tiktoken encoding that needs no vocabulary file: each byte is a token."""
    ranks = {bytes([byte]): byte for byte in range(256)}
    special = {"<|endoftext|>": 256}
    encoding = tiktoken.Encoding("bytes", pat_str=r"(?s).", mergeable_ranks=ranks, special_tokens=special)
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: encoding)


@pytest.fixture
def o200k(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(shared("tiktoken")))
    return tiktoken.registry.get_encoding("o200k_base")


@pytest.fixture
def warnings(monkeypatch):
    """The package's warnings. Inspect replaces the root logger's handlers, so caplog misses them."""
    seen = []
    # Inspect's warn_once remembers its messages for the life of the process.
    monkeypatch.setitem(warn_once.__globals__, "_warned", [])
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: seen.append(record.getMessage())
    logging.getLogger("inspect_tasks").addHandler(handler)
    yield seen
    logging.getLogger("inspect_tasks").removeHandler(handler)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that downloads would have slept. The hub's client and tenacity both use `time.sleep`."""
    slept = []
    monkeypatch.setattr("time.sleep", slept.append)
    return slept


@pytest.fixture
def no_waits(monkeypatch):
    """Neither Inspect nor an SDK waits between tries. Returns the seconds that Inspect would have waited."""
    waited = []

    async def sleep(seconds):
        waited.append(seconds)
        await anyio.sleep(0)

    monkeypatch.setattr("inspect_ai.model._retry._sleep", sleep)
    monkeypatch.setattr("inspect_tasks.model_calls.failures.monotonic", lambda: sum(waited))
    for sdk in ("openai", "anthropic", "groq"):
        monkeypatch.setattr(f"{sdk}._base_client.BaseClient._calculate_retry_timeout", lambda *_, **__: 0)
    return waited


@pytest.fixture
def chat(monkeypatch):
    with Chat() as server:
        monkeypatch.setenv("STUB_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("STUB_API_KEY", "none")
        yield server


@pytest.fixture
def served(chat):
    """Evaluates a task over HTTP, with the server answering as `behaviour` does."""

    def evaluate(task, behaviour=None, model="openai-api/stub/m", **options):
        chat.behaviour, provider = behaviour or chat.behaviour, model.partition("/")[0]
        path = "" if provider in ("anthropic", "google", "groq", "bedrock") else "/v1"
        arguments = ({} if provider == "bedrock" else {"api_key": "none"}) | options.pop("model_args", {})
        if provider == "sagemaker":
            arguments = {"endpoint_url": chat.url}
        options = NO_LIVE_VIEW | options
        return eval(task, model=model, model_base_url=chat.url + path, model_args=arguments, **options)[0]

    return evaluate


@pytest.fixture
def two_needle_hub(use_hub):
    """Serves made-up rows as OpenAI's pinned files with two needles."""
    for part in (0, 1):
        rows = [openai_record(400 * part + row) for row in range(400)]
        save(rows, Path(f"hub/2needle/2needle_{part}.parquet"))
    with Hub({PINNED: Path("hub").absolute()}) as hub:
        use_hub(hub.url)
        yield


@pytest.fixture(params=["synthetic", "openai", "deepmind", "file"])
def source(request, monkeypatch, use_hub, byte_tokens):
    """The arguments that select two rows of each source, whose downloads are made up."""
    if request.param == "synthetic":
        yield {"source": "synthetic", "needles": 8, "bins": "32k", "per_bin": 2}
    elif request.param == "openai":
        save([openai_record(row) for row in range(400)], Path("hub/2needle/2needle_1.parquet"))
        with Hub({PINNED: Path("hub").absolute()}) as hub:
            use_hub(hub.url)
            yield {"source": "openai", "needles": 2, "bins": "8k", "per_bin": 2}
    elif request.param == "deepmind":
        records = [deepmind_record(0, 1), deepmind_record(1, 2)]
        monkeypatch.setattr(
            "inspect_tasks.mrcr_data.sources.deepmind.download",
            lambda url, target, approve: shutil.move(save(records, Path("rows.csv")), target),
        )
        yield {"source": "deepmind", "bins": "8k"}
    else:
        yield {"source": str(save([openai_record(row, needles=4) for row in (0, 1)], Path("rows.jsonl")))}
