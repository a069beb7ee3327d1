"""What each case should reach. It is printed after the case's results."""

TARGETS = {
    "start": "at most 1.5 times the CPU of a one-line task",
    "convert": "at most 2.5 GB",
    "sample": "at most half the usual design's CPU, and 10 times the floor",
    "log": "at most 0.3 times the usual design's size",
    "full": "at most 2.5 GB; for the report, 500 MB and 3 times the CPU of reading the log's summaries",
    "export": "at most 1 GB",
    "length": "at most 1.5 times the CPU and the memory for a token",
    "csv": "at most 1 GB",
    "diagnosis": "at most 0.2 s",
    "one_slot": "at most 1.5 times the prompt tokens",
    "questions": "no more CPU for a further question than for the first",
    "every_needle": "at most 2.5 GB",
    "retry": "at most 1.15 times the bare task's CPU on MRCR, and 1.25 times on one-line questions",
    "search": "the full run's answer 97% of the time, for a median of at most 15% of its tokens",
    "compare": (
        "95% of unharmed candidates pass; at most 5% of those 0.05 worse, 6% of those 0.10 worse in one bin, "
        "and none with a collapsed bin; 90% of those 0.10 worse fail"
    ),
    "gate": (
        "those of compare, for at most 40% of the tokens if identical, 70% if unharmed, 25% if 0.2 worse "
        "and 8% if collapsed; with every needle, 70% pass though all answers vary; 10 ms of CPU for a reply"
    ),
    "real_model": "two seeds' interval holds 0, and a shared seed halves the questions that a gate needs",
}
