"""The order of a conversation's questions, against a server that caches prompts."""

import threading
from collections import Counter

import pytest

from support.chat import nested
from support.evals import synthetic


def conversation_of(request):
    return hash(str(request.messages[:-1]))


class Slots:
    """A server that keeps the conversations that it read last, and says how much of a prompt it had."""

    def __init__(self, count):
        self.count = count
        self.kept = []
        self.reads = Counter()
        self.lock = threading.Lock()

    def __call__(self, request):
        conversation = conversation_of(request)
        with self.lock:
            is_kept = conversation in self.kept
            self.reads[conversation] += not is_kept
            self.kept = [conversation, *(each for each in self.kept if each != conversation)][: self.count]
        cached = round(request.chars / 5) if is_kept else 0
        return request.reply(request.copy(), prompt_tokens_details={"cached_tokens": cached})


@pytest.mark.parametrize(
    "options", [{"max_connections": 1}, {"max_connections": 1, "max_samples": 6}, {"max_samples": 1}]
)
def test_a_server_with_one_slot_reads_each_conversation_once(served, warnings, options):
    server = Slots(1)
    served(synthetic(per_bin=4, every_needle=True), server, **options)
    assert list(server.reads.values()) == [1] * 4
    assert warnings == []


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
