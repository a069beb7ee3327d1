"""The order of a conversation's questions, against a server that caches prompts."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import pairwise
from random import Random

import anyio
import pytest

from inspect_tasks.mrcr_run.queue import ConversationQueue
from support.chat import nested
from support.evals import synthetic
from support.serving import Reply

LLAMA = "b8680-3c585b3"


def conversation_of(request):
    return hash(str(request.messages[:-1]))


class Slots:
    """A server that keeps the conversations that it read last, and says how much of a prompt it had."""

    def __init__(self, count, fingerprint=None):
        self.count = count
        self.fingerprint = fingerprint
        self.kept = []
        self.reads = Counter()
        self.lock = threading.Lock()

    def __call__(self, request):
        if request.path in ("/api/ps", "/api/version"):
            return Reply({})
        conversation = conversation_of(request)
        with self.lock:
            is_kept = conversation in self.kept
            self.reads[conversation] += not is_kept
            self.kept = [conversation, *(each for each in self.kept if each != conversation)][: self.count]
        cached = round(request.chars / 5) if is_kept else 0
        reply = request.reply(request.copy(), prompt_tokens_details={"cached_tokens": cached})
        reply.body["system_fingerprint"] = self.fingerprint
        return reply


@pytest.mark.parametrize(
    "options", [{"max_connections": 1}, {"max_connections": 1, "max_samples": 6}, {"max_samples": 1}]
)
def test_a_server_with_one_slot_reads_each_conversation_once(served, warnings, options):
    server = Slots(1)
    served(synthetic(per_bin=4, every_needle=True), server, **options)
    assert list(server.reads.values()) == [1] * 4
    assert warnings == []


@pytest.mark.parametrize("fingerprint", [LLAMA, "fp_ollama"])
def test_llama_and_ollama_read_each_conversation_once_with_no_option(served, fingerprint):
    server = Slots(1, fingerprint)
    served(synthetic(per_bin=3, every_needle=True), server)
    assert list(server.reads.values()) == [1] * 3


def test_a_server_with_slots_gets_one_question_of_a_conversation_at_a_time(served):
    server = Slots(2, LLAMA)
    two_at_once = threading.Barrier(2)
    pairs = []

    def answer(request):
        pairs.append(conversation_of(request))
        two_at_once.wait(30)
        return server(request)

    served(synthetic(per_bin=2, every_needle=True), answer, max_connections=2, max_retries=0)
    assert [len(set(pairs[at : at + 2])) for at in range(0, 8, 2)] == [2] * 4


def test_with_no_option_any_other_server_gets_conversations_side_by_side_after_its_first_reply(served, chat):
    one_of_each = threading.Barrier(3)

    def answer(request):
        if any(request is each for each in chat.requests[1:4]):
            one_of_each.wait(30)
        return request.copy()

    log = served(synthetic(needles=2, per_bin=3, every_needle=True), answer, max_retries=0)
    assert log.results.completed_samples == 6
    assert len({conversation_of(request) for request in chat.requests[1:4]}) == 3


def test_as_many_conversations_run_side_by_side_as_there_are_connections(served):
    three_firsts = threading.Barrier(3)
    seen, running, most_running = set(), Counter(), []
    lock = threading.Lock()

    def answer(request):
        conversation = conversation_of(request)
        with lock:
            is_first = conversation not in seen
            seen.add(conversation)
            running[conversation] += 1
            most_running.append(len(running))
        if is_first and len(seen) <= 3:
            three_firsts.wait(30)
        with lock:
            assert not is_first or running[conversation] == 1
            if running[conversation] == 4:
                del running[conversation]
        return request.copy()

    log = served(synthetic(per_bin=6, every_needle=True), answer, max_connections=3, max_retries=0)
    assert log.results.completed_samples == 24
    assert max(most_running) == 3


def test_a_first_question_that_fails_holds_up_no_other(served):
    failed = set()

    def answer(request):
        if conversation_of(request) not in failed:
            failed.add(conversation_of(request))
            return nested("Oops.")
        return request.copy()

    log = served(synthetic(per_bin=2, every_needle=True), answer, max_connections=1, retry_on_error=1)
    assert log.results.completed_samples == 8


def test_a_warning_says_when_most_questions_missed_the_cache(served, warnings):
    served(synthetic(per_bin=2, every_needle=True), Slots(0))
    assert ["6 of the 6 questions" in warning for warning in warnings] == [True]


def test_a_server_that_says_nothing_of_its_cache_draws_no_warning(served, warnings):
    served(synthetic(per_bin=2, every_needle=True))
    assert warnings == []


def test_shuffling_draws_a_warning_at_the_start(served, warnings):
    served(synthetic(every_needle=True), sample_shuffle=42)
    assert ["--sample-shuffle scatters" in warning for warning in warnings] == [True]


@pytest.mark.parametrize("fingerprint", [None, LLAMA])
@pytest.mark.parametrize("stuck", ["the first question", "its whole conversation", "a later question"])
def test_a_request_that_keeps_failing_holds_up_no_other(served, no_waits, chat, fingerprint, stuck):
    task = synthetic(per_bin=3, every_needle=True)
    ids = {"the first question": [0], "its whole conversation": range(4), "a later question": [1]}[stuck]
    failing = {task.dataset[at].target[:10] for at in ids}
    server = Slots(1, fingerprint)
    last_answered = threading.Event()

    def answer(request):
        prefix = request.copy()[:10]
        if prefix in failing and not last_answered.is_set():
            # The patched waits take no time, so without this the request would soon be given up.
            time.sleep(0.02)
            return nested("Oops.", 500)
        if prefix == task.dataset[-1].target[:10]:
            last_answered.set()
        return server(request)

    log = served(task, answer, max_retries=100, fail_on_error=False)
    assert log.results.completed_samples == 12


@pytest.mark.parametrize("words", ["The prompt is too long.", "Bad request."], ids=["overflow", "failure"])
def test_a_first_conversation_with_no_answer_leaves_a_server_with_one_slot_one_at_a_time(served, words):
    task = synthetic(per_bin=4, every_needle=True)
    refused = {sample.target[:10] for sample in task.dataset[:4]}
    server = Slots(1, LLAMA)
    served(task, lambda request: nested(words) if request.copy()[:10] in refused else server(request))
    assert list(server.reads.values()) == [1] * 3


@pytest.mark.parametrize(
    ("connections", "rows", "rounds"), [(4, 4, [4] * 4), (None, 10, [10, 20, 10])], ids=["given", "default"]
)
def test_claudes_conversations_share_the_connections_so_that_none_waits(served, connections, rows, rounds):
    """The server answers in rounds, each as soon as it has as many requests as there should be."""
    barriers = [threading.Barrier(size) for size in rounds]
    places = iter([number for number, size in enumerate(rounds) for _ in range(size)])
    asked = [set() for _ in rounds]

    def answer(request):
        number = next(places)
        asked[number].add(conversation_of(request))
        barriers[number].wait(30)
        return request.copy()

    task = synthetic(needles=4, per_bin=rows, every_needle=True)
    options = {"max_tokens": 999, "max_connections": connections, "max_retries": 0}
    log = served(task, answer, model="anthropic/claude-sonnet-4-5", **options)
    assert log.results.completed_samples == 4 * rows
    assert [len(each) for each in asked] == [rows] * len(rounds)


@pytest.mark.parametrize(("connections", "room"), [(4, 4), (None, 20), (None, 12)])
def test_with_replies_of_90_seconds_no_conversation_leaves_a_cache_of_300(connections, room):
    """`room` requests can be under way. With the longest rows, memory allows only about twelve."""
    rng, now, due, began = Random(0), 0, {}, defaultdict(list)

    async def ask(queue, under_way, conversation):
        with ExitStack() as until_sample_ends:
            await queue.wait(conversation, until_sample_ends)
            async with under_way:
                began[conversation].append(now)
                reply = due[now + rng.uniform(70, 110)] = anyio.Event()
                await reply.wait()

    async def run_all():
        nonlocal now
        queue = ConversationQueue(
            ordered=True, shared=True, connections=connections, may_have_slots=False, forgets_soon=True
        )
        under_way = anyio.Semaphore(room)
        async with anyio.create_task_group() as samples:
            for number in range(12 * 8):
                samples.start_soon(ask, queue, under_way, str(number // 8))
            for _ in range(12 * 8):
                # Enough passes of the event loop for all that can start to do so.
                for _ in range(20):
                    await anyio.lowlevel.checkpoint()
                now = min(due)
                due.pop(now).set()

    anyio.run(run_all)
    assert [len(own) for own in began.values()] == [8] * 12
    assert max(later - earlier for own in began.values() for earlier, later in pairwise(own)) < 300
