"""With `--seed`, each row has its own luck, and two runs share each row's."""

import json
import re
from random import Random

import pytest
from inspect_ai import eval, eval_retry
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import BatchConfig, GenerateConfig, get_model

from inspect_tasks import with_retry
from inspect_tasks.model_calls.seeds import derived_seed
from support.chat import Batches, nested
from support.evals import command, quiz, report, run, synthetic


def seeds(requests):
    """The seeds that were sent, by the row's prefix."""
    found = {}
    for request in requests:
        found.setdefault(request.copy()[:10], set()).add(request.body.get("seed"))
    requests.clear()
    return found


def lucky(request):
    """Like a server, it draws the same number from the same seed."""
    return request.copy(int(Random(request.body.get("seed")).random() < 0.5))


def test_a_seed_depends_on_the_row_and_the_epoch_and_on_nothing_else(served, chat):
    served(synthetic(per_bin=3), seed=7, epochs=2)
    first = seeds(chat.requests)
    every = set().union(*first.values())
    assert len(every) == 6
    assert all(1 <= seed < 2**31 for seed in every)
    served(synthetic("8k,16k", per_bin=3), model="openai-api/stub/other", seed=7, epochs=2)
    assert first.items() <= seeds(chat.requests).items()
    served(synthetic(per_bin=3), seed=8, epochs=2)
    assert not every & set().union(*seeds(chat.requests).values())
    served(synthetic(per_bin=3))
    assert list(seeds(chat.requests).values()) == [{None}] * 3


def test_the_seeds_hold_under_eval_retry_skip_the_cache_a_batch_and_export(served, chat):
    task = synthetic(per_bin=3)
    served(task, seed=7, log_dir="whole")
    whole = seeds(chat.requests)
    log = served(
        task, lambda each: nested("Oops.") if len(chat.requests) > 1 else each.copy(), seed=7, max_samples=1
    )
    chat.behaviour = lambda each: each.copy()
    eval_retry(log.location, model_args={"api_key": "none"})
    served(synthetic(per_bin=3, skip=log.location), seed=7)
    assert seeds(chat.requests) == whole
    for seed, requests in ((7, 3), (7, 0), (8, 3)):
        served(task, seed=seed, cache=True)
        assert len(seeds(chat.requests)) == requests
    with Batches() as server:
        where = {"model_base_url": f"{server.url}/v1", "model_args": {"api_key": "none"}}
        eval(task, "openai/gpt-4o", seed=7, batch=BatchConfig(size=3, tick=0.05, send_delay=0.05), **where)
    selection = ["-Tsource=synthetic", "-Tneedles=4", "-Tbins=8k", "-Tper_bin=3"]
    exported = map(json.loads, command("export", *selection, "--model", "m", "--seed", 7).stdout.splitlines())
    for lines in (server.requests, exported):
        assert {line["body"]["seed"] for line in lines} == set().union(*whole.values())


def test_a_request_that_is_tried_again_keeps_its_seed(served, chat, no_waits):
    served(synthetic(), lambda each: nested("Busy.", 503) if len(chat.requests) < 5 else each.copy(), seed=7)
    assert list(seeds(chat.requests).values()) == [{derived_seed(7, "4n-0000", 1)}]


@pytest.mark.parametrize("mode", ["feedback", "resample"])
@pytest.mark.parametrize("has_a_second_model", [False, True])
def test_a_retrys_first_attempt_is_the_bases_and_its_later_seeds_all_differ(
    served, chat, mode, has_a_second_model
):
    second = get_model("openai-api/stub/second", config=GenerateConfig(seed=7), memoize=False)
    roles = {"model_roles": {"retry": second}} if has_a_second_model else {}
    base = quiz(dataset=[Sample("?", target="4"), Sample("!", target="4")])
    served(with_retry(base, mode=mode), lambda _: "5", seed=7, epochs=2, **roles)
    sent = [request.body["seed"] for request in chat.requests]
    assert (sent.count(7), len(set(sent))) == (4, 1 + 8)
    chat.requests.clear()
    served(with_retry(synthetic(), mode=mode), lambda each: each.copy(), seed=7)
    assert list(seeds(chat.requests).values()) == [{derived_seed(7, "4n-0000", 1)}]


def test_one_model_with_two_seeds_does_not_differ_from_itself(served):
    for seed in (1, 2):
        served(synthetic(needles=2, per_bin=40), lucky, seed=seed)
    found = report()
    assert all(0.3 < each["mean"] < 0.8 for each in found["runs"])
    assert all(each["low"] < 0 < each["high"] for each in found["comparisons"])


def as_of_an_earlier_release(log):
    log = read_eval_log(log.location)
    del log.eval.metadata["mrcr"]["seeds_by_row"]
    log.metadata = log.eval.metadata
    write_eval_log(log)
    return log


def test_an_older_run_with_one_seed_has_a_warning_everywhere_and_is_not_joined():
    as_of_an_earlier_release(run(synthetic(per_bin=2), seed=1, log_dir="a"))
    run(synthetic(per_bin=3), seed=1, log_dir="b")
    old, new = report("a", "b", "--combine")["runs"]
    assert [[each["kind"] for each in found["warnings"]] for found in (old, new)] == [["one_seed"], []]
    found = json.loads(command("compare", "a", "b", "--format", "json", status=4).stdout)
    assert [(each["run"], each["kind"]) for each in found["warnings"]] == [("baseline", "one_seed")]
    as_of_an_earlier_release(run(synthetic(), seed=1, temperature=0, log_dir="greedy"))
    assert report("greedy")["runs"][0]["warnings"] == []


def test_an_older_run_is_finished_with_the_seed_that_it_began_with(served, chat):
    log = as_of_an_earlier_release(served(synthetic(), lambda _: nested("Oops."), seed=7))
    chat.behaviour = lambda each: each.copy()
    chat.requests.clear()
    (finished,) = eval_retry(log.location, model_args={"api_key": "none"})
    assert list(seeds(chat.requests).values()) == [{7}]
    assert re.search("same seed", str(report(finished.location)["runs"][0]["warnings"]))
