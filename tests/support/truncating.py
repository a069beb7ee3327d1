"""Servers that truncate prompts, simulated on real models' token counts, for the tests and the benchmarks."""

import csv
import math
from collections import defaultdict

from inspect_tasks.logs.truncation import Counted, PromptCounts
from inspect_tasks.model_calls.tokens import is_far_below
from inspect_tasks.mrcr_data.rows import CHARS_PER_TOKEN

TRUNCATED = "glm-5"
"""The one model whose server did truncate."""


def real_counts(folder):
    """Each model's prompts as its server counted them."""

    def table(name):
        return csv.DictReader((folder / name).read_text(encoding="utf-8").splitlines())

    chars = {row["row"]: int(row["n_chars"]) for row in table("row_sizes.csv") if row["needles"] == "8"}
    runs = defaultdict(list)
    for row in table("model_scores.csv"):
        if tokens := row["server_prompt_tokens"]:
            runs[row["model"]].append(Counted(row["row"], row["row"], chars[row["row"]], int(tokens)))
    return runs


def flagged(prompts):
    """The conversations that either rule takes for truncated."""
    prompts = [
        each._replace(is_truncated=is_far_below(each.tokens, each.chars / CHARS_PER_TOKEN))
        for each in prompts
    ]
    counts = PromptCounts()
    for prompt in prompts:
        counts.add(prompt)
    ceiling = counts.ceiling()
    return {
        each.conversation
        for each in prompts
        if each.is_truncated or (ceiling and ceiling.has_truncated(each))
    }


def selection(prompts, rng):
    """From three to all of the prompts in a random range of the bins."""
    last = rng.randint(13, 18)
    first = rng.choice([13, rng.randint(13, last)])
    chosen = [each for each in prompts if first <= max(math.ceil(math.log2(each.chars / 4.9)), 13) <= last]
    return rng.sample(chosen, min(len(chosen), round(math.exp(rng.uniform(math.log(3), math.log(700))))))


def dropping_turns(prompts, window, rng):
    """The counts of a server that drops turns of 300 to 1,000 tokens until a prompt fits."""
    return [
        each._replace(tokens=window - int(rng.random() * rng.uniform(300, 1000)))
        if each.tokens > window
        else each
        for each in prompts
    ]


def windows(runs, rng, trials):
    """Random windows that truncate ten or more prompts, of a whole run or of a random selection in turn.

    Gives each window, the conversations that it truncated, and those that were flagged.
    """
    honest = [prompts for model, prompts in runs.items() if model != TRUNCATED]
    while trials:
        prompts = selection(rng.choice(honest), rng) if trials % 2 else rng.choice(honest)
        counts = sorted(each.tokens for each in prompts)
        if len(counts) >= 10 and counts[-10] > 4096:
            trials -= 1
            window = rng.randrange(4096, counts[-10])
            truncated = {each.conversation for each in prompts if each.tokens > window}
            yield window, truncated, flagged(dropping_turns(prompts, window, rng))


def honest_selections_flagged(runs, rng, trials):
    honest = [prompts for model, prompts in runs.items() if model != TRUNCATED]
    return sum(bool(flagged(selection(rng.choice(honest), rng))) for _ in range(trials))
