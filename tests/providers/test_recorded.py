from pathlib import Path

import pytest
from inspect_ai.model import get_model

from inspect_tasks.mrcr import mrcr
from support.evals import metrics, report, run, synthetic, values
from support.rows import deepmind_record, save


def recorded(records, name="responses.jsonl"):
    return get_model("mrcr-recorded/mine", file=str(save(records, Path(name))), memoize=False)


@pytest.mark.parametrize(("name", "column"), [("r.jsonl", "prefix"), ("r.csv", "Random String To Prepend")])
def test_responses_are_graded_and_a_row_with_none_is_unscored_and_counted(name, column):
    task = synthetic("64k", per_bin=4)
    a, b, c, _ = (sample.target for sample in task.dataset)
    records = [
        {column: target[:10], "response": text} for target, text in ((a, a), (b, f"\n{b}"), (c, ""), (a, a))
    ]
    log = run(task, recorded(records, name))
    assert list(values(log, "outcome").values()) == ["exact", "bad_prefix", "other", "other"]
    assert (metrics(log, "ratio")["mean"], metrics(log, "ratio")["lacks@64k"]) == (pytest.approx(1 / 3), 1)
    assert {each["kind"]: each["rows"] for each in report()["runs"][0]["warnings"]} == {
        "bad_prefix": 1,
        "unrecorded": 1,
    }


def test_deepminds_rows_are_found_by_their_prefix():
    row = deepmind_record()
    model = recorded([{"prefix": row["answer"][:12], "response": row["answer"]}])
    assert metrics(run(mrcr(save([row], Path("rows.csv"))), model), "ratio")["mean"] == 1


@pytest.mark.parametrize(
    ("records", "said"),
    [
        (
            [{"prefix": "A", "response": "x"}, {"prefix": "A", "response": "y"}],
            "row 2.*different response.*'A'",
        ),
        ([{"prefix": "A", "output": "x"}], "needs response.*it has: prefix, output"),
        ([{"prefix": "A", "response": ["x"]}], "where text is needed"),
    ],
)
def test_a_bad_file_is_refused(records, said):
    with pytest.raises(ValueError, match=said):
        recorded(records)
