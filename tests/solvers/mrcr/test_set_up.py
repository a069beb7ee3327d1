"""Long conversations stay out of the log, and still reach the server exactly."""

import json
import threading
from pathlib import Path

import anyio
import pytest
from inspect_ai import eval, eval_retry, task_with
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import BatchConfig, get_model
from inspect_ai.solver import generate, solver, system_message

from inspect_tasks import with_retry
from inspect_tasks.model_calls.guard import send_as_it_is
from inspect_tasks.mrcr import mrcr
from inspect_tasks.mrcr_data.loading import DataRequest
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_run import hook
from inspect_tasks.solvers import retry
from inspect_tasks.solvers.mrcr import set_up
from support.chat import Batches, in_turn, nested
from support.evals import FEEDBACK, failure, metrics, quiz, reward, run, scripted, synthetic, texts
from support.rows import deepmind_record, openai_record, save
from support.serving import Reply

(ROW,) = DataRequest("synthetic", filters=Filters(4, "64k", per_bin=1)).load().rows
STORED = [tuple(message) for message in ROW.messages()]


def logged(log):
    return read_eval_log(log.location, resolve_attachments="full").samples[0]


def model_input(log):
    return [(m.role, m.text) for event in logged(log).events if event.event == "model" for m in event.input]


def test_the_log_holds_a_reference_and_the_server_gets_the_conversation(served, chat):
    log = served(synthetic("64k"))
    assert chat.requests[0].messages == STORED
    assert ROW.conversation in model_input(log)[0][1]
    assert len(read_eval_log(log.location).model_dump_json()) < ROW.chars / 2


def test_log_model_api_gives_back_exactly_what_was_sent():
    log = run(synthetic("64k", per_bin=3), sample_id=ROW.id, log_model_api=True)
    assert model_input(log) == STORED
    assert len(log.samples[0].messages) == 3


def test_a_short_conversation_is_in_the_log(served, chat):
    log = served(synthetic("8k"))
    assert [(m.role, m.text) for m in log.samples[0].messages[:-1]] == chat.requests[0].messages


def test_another_solver_gets_the_whole_conversation(served, chat):
    steps = [system_message("Be exact."), generate()]
    served(synthetic("64k"), solver=steps)
    served(task_with(synthetic("64k"), solver=steps))
    log = served(with_retry(task_with(synthetic("64k"), solver=steps)))
    assert [request.messages for request in chat.requests] == [[("system", "Be exact."), *STORED]] * 3
    assert model_input(log)[1:] == STORED


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "openai/gpt-5", "google/gemini-2.5-flash"])
def test_a_reference_changes_no_request(served, chat, model, monkeypatch):
    monkeypatch.setattr(set_up, "LOGGED_CHARS", 100)
    for in_full in (None, True):
        options = {"log_model_api": in_full, "system_message": "Be exact.", "model": model}
        served(synthetic(), lambda _: Reply({"error": {"message": "Stop."}}, 400), **options)
    by_reference, in_full = (request.body for request in chat.requests if len(str(request.body)) > 20_000)
    assert by_reference == in_full
    assert "cache_control" not in str(in_full)


def test_deepminds_one_message_is_sent_whole(served, chat, monkeypatch):
    monkeypatch.setattr(set_up, "LOGGED_CHARS", 100)
    log = served(mrcr(save([deepmind_record()], Path("rows.csv"))), lambda _: deepmind_record()["answer"])
    assert chat.requests[0].messages == [("user", deepmind_record()["queries"])]
    assert log.samples[0].messages[0].text.startswith("[MRCR conversation")


def test_a_reference_that_was_not_replaced_is_an_error(monkeypatch):
    monkeypatch.setattr(set_up, "Transport", lambda *_, **__: send_as_it_is)
    assert "was sent a reference" in failure(synthetic("64k"), scripted("?"))


@pytest.mark.parametrize("change", ["a wrapped set-up", "no metadata"])
def test_a_task_made_from_mrcr_runs(change):
    base = synthetic("64k")
    own_set_up = base.setup

    async def set_up(state, generate):
        return await own_set_up(state, generate)

    options = {"metadata": {}} if change == "no metadata" else {"setup": solver(lambda: set_up)()}
    assert metrics(run(task_with(base, **options)), "ratio")["mean"] == 1


def test_other_tasks_on_the_same_model_are_untouched():
    model = scripted(lambda *_: "4")
    run(synthetic("64k"), model)
    assert run(quiz(), model).samples[0].output.metadata is None


@pytest.mark.parametrize("alone", [False, True])
def test_retry_sends_the_conversation_and_logs_every_attempt(served, chat, alone):
    task, options = (synthetic("64k"), {"solver": retry()}) if alone else (with_retry(synthetic("64k")), {})
    log = served(task, lambda r: r.copy(r.messages[-1][1] != FEEDBACK), **options)
    wrong = chat.requests[0].copy(1)
    assert chat.requests[1].messages == [*STORED, ("assistant", wrong), ("user", FEEDBACK)]
    assert texts(log.samples[0].messages)[1:] == [wrong, FEEDBACK, ROW.answer]
    assert metrics(log, "ratio")["mean"] == 1
    assert alone or reward(log)["attempts_used"] == 2


def test_the_cache_tells_conversations_with_one_question_apart(served, chat, monkeypatch, byte_tokens):
    monkeypatch.setattr(set_up, "LOGGED_CHARS", 100)
    for number, needle in enumerate(["One", "Two", "One"]):
        path = save([openai_record(texts=[needle, "Other"])], Path(f"{number}.jsonl"))
        assert metrics(served(mrcr(path), cache=True), "ratio")["mean"] == 1
    assert len(chat.requests) == 2


def test_text_in_flight_is_bounded_and_short_rows_are_not_held_back(served, monkeypatch):
    monkeypatch.setenv("INSPECT_TASKS_MAX_CHARS_IN_FLIGHT", "300000")
    short_ones, inside, company = threading.Barrier(4), [], []

    def answer(request):
        inside.append(request.chars)
        if request.chars < 50_000:
            short_ones.wait(60)
        else:
            threading.Event().wait(0.3)
            company.append(len(inside))
        inside.remove(request.chars)
        return request.copy()

    log = served(synthetic("8k,128k", per_bin=4), answer)
    assert metrics(log, "ratio")["scored"] == 8
    assert company == [1] * 4


def test_a_run_is_not_resumed_on_edited_data(served, chat, byte_tokens):
    path = save([openai_record()], Path("rows.jsonl"))
    log = served(mrcr(str(path)), lambda _: Reply({}, 400))
    save([openai_record(texts=["New", "text"])], path)
    (again,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert "Start a new run" in again.error.message
    assert len(chat.requests) == 1


def test_samples_run_again_after_an_error_do_not_block_the_others(monkeypatch):
    monkeypatch.setenv("INSPECT_TASKS_MAX_CHARS_IN_FLIGHT", "1")
    model = scripted(*[RuntimeError("Down")] * 3, *["No."] * 4)
    log = run(synthetic("64k", per_bin=4), model, retry_on_error=3, max_samples=2)
    assert metrics(log, "ratio")["scored"] == 4
    assert all(sample.messages[0].text.startswith("[MRCR") for sample in log.samples)


def test_a_batch_holds_whole_conversations_and_is_not_split_by_the_bound(monkeypatch):
    monkeypatch.setenv("INSPECT_TASKS_MAX_CHARS_IN_FLIGHT", "1")
    with Batches() as server:
        model = get_model("openai/gpt-4o", base_url=server.url, api_key="none", responses_api=False)
        log = run(synthetic("64k", per_bin=2), model, batch=BatchConfig(size=2, send_delay=30, tick=0.05))
    assert len(server.requests) == 2
    assert metrics(log, "ratio")["mean"] == 1


def test_the_metadata_gives_the_ordinal_and_depth_of_the_wanted_needle():
    samples = run(synthetic(needles=8, per_bin=6)).samples
    assert len({sample.metadata["ordinal"] for sample in samples}) > 2
    for sample in samples:
        sent = texts(sample.messages[:-1])
        at = sent.index(sample.target[10:])
        assert sample.metadata["ordinal"] == sent[:at].count(sent[at - 1])
        assert sample.metadata["depth"] == len("".join(sent[:at])) / len("".join(sent))


@pytest.mark.parametrize("bin", ["8k", "64k"])
def test_user_turns_are_joined_on_request(served, chat, bin):
    for joined in (False, True):
        assert metrics(served(synthetic(bin, join_user_turns=joined), cache=True), "ratio")["mean"] == 1
    (first, second, *rest), joined = (request.messages for request in chat.requests)
    assert joined == [("user", f"{first[1]}\n{second[1]}"), *rest]


def test_the_reader_finds_a_needle_in_the_joined_first_turn(byte_tokens):
    record = openai_record()
    record["prompt"] = record["prompt"].replace("Tea.", "Tea.\\nMore.")
    assert metrics(run(mrcr(save([record], Path("rows.jsonl")), join_user_turns=True)), "ratio")["mean"] == 1


def test_a_long_row_logs_request_ids_and_the_sdks_retries(served, no_waits):
    limited = nested("Slow down.", 429)
    limited.headers = {"x-request-id": "abc"}
    (event,) = [e for e in logged(served(synthetic("64k"), in_turn(limited))).events if e.event == "model"]
    assert event.retries == 1
    assert [request.id for request in event.request_ids] == ["abc"]


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_failed_request_leaves_no_conversation_in_the_log(served, no_waits, status):
    log = served(synthetic("64k"), in_turn(*[nested("Oops.", status)] * 3))
    assert json.dumps(STORED[100][1])[1:60] not in read_eval_log(log.location).model_dump_json()


def test_set_up_fails_aloud_if_the_hook_did_not_run(monkeypatch):
    monkeypatch.setattr(hook._Hook, "on_task_start", None)
    model = scripted("?")
    assert "hook did not run" in failure(synthetic(), model)
    assert model.api.requests == []


def test_a_model_that_waits_holds_up_no_other(monkeypatch):
    monkeypatch.setenv("INSPECT_TASKS_MAX_CHARS_IN_FLIGHT", "1")
    quick = scripted(lambda *_: "No.")

    async def wait_for_the_other(*_):
        with anyio.fail_after(30):
            while len(quick.api.requests) < 3:
                await anyio.sleep(0.01)
        return "No."

    logs = eval(synthetic(per_bin=3), [scripted(wait_for_the_other), quick])
    assert [metrics(log, "ratio")["scored"] for log in logs] == [3, 3]


def test_finishing_a_log_of_deepminds_stricter_grader_says_to_score_it_again(served, chat, warnings):
    log = served(mrcr(str(save([deepmind_record()], Path("rows.csv")))), lambda _: Reply({}, 400))
    del log.eval.metadata["mrcr"]["version"]
    write_eval_log(log)
    chat.behaviour = lambda _: deepmind_record()["answer"]
    (again,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert again.status == "success"
    assert ["inspect score" in warning for warning in warnings] == [True]
