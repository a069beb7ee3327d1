import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model

from inspect_tasks.mrcr import mrcr
from support.chat import Request
from support.evals import command, failure, metrics, report, run, synthetic, values
from support.rows import deepmind_groups, deepmind_record, openai_record, rewrite, save

TOO_LONG = "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576)."
FLAGGED = "Your prompt was flagged by moderation."


def reading(file):
    return get_model("mrcr-recorded/mine", file=file, memoize=False)


def custom_ids(*arguments, per_bin=1):
    selection = ["-Tsource=synthetic", "-Tneedles=4", "-Tbins=8k", f"-Tper_bin={per_bin}", *arguments]
    return [
        json.loads(line)["custom_id"]
        for line in command("export", *selection, "--model", "m").stdout.splitlines()
    ]


def kinds():
    """The report's warnings, but for the one that any response with no usage draws."""
    return [each["kind"] for each in report()["runs"][0]["warnings"] if each["kind"] != "unchecked"]


def recorded(records, name="responses.jsonl"):
    return reading(str(save(records, Path(name))))


@pytest.mark.parametrize(("name", "column"), [("r.jsonl", "prefix"), ("r.csv", "Random String To Prepend")])
def test_responses_are_graded_and_a_row_with_none_is_unscored_and_counted(name, column):
    task = synthetic("64k", per_bin=4)
    a, b, c, _ = (sample.target for sample in task.dataset)
    records = [
        {column: target[:10], "response": text} for target, text in ((a, a), (b, f"\n{b}"), (c, ""), (a, a))
    ]
    log = run(task, recorded(records, name))
    assert list(values(log, "outcome").values()) == ["exact", "bad_prefix", "other", "other"]
    assert metrics(log, "ratio")["mean_of_scored"] == pytest.approx(1 / 2 if name == "r.csv" else 1 / 3)
    assert metrics(log, "ratio")["lacks@64k"] == (2 if name == "r.csv" else 1)
    assert kinds() == ["bad_prefix", "unrecorded", *(["empty_cell"] if name == "r.csv" else [])]


def test_deepminds_rows_are_found_by_their_prefix():
    row = deepmind_record()
    model = recorded([{"prefix": row["answer"][:12], "response": row["answer"]}])
    assert metrics(run(mrcr(save([row], Path("rows.csv"))), model), "ratio")["mean"] == 1


@pytest.mark.parametrize(
    ("records", "said"),
    [
        ([{"custom_id": "request-1", "response": {}}], "custom_id that inspect-tasks export gave"),
        ([{"custom_id": "4n-0000", "response": {"body": {"outputs": []}}}], "not in the format of OpenAI"),
        ([{"prefix": "A", "output": "x"}], "row 1: it needs response.*it has: prefix, output"),
        ([{"prefix": "A", "text": "x", "error": None, "finish_reason": "stop"}], "needs response"),
        ([{"prefix": "A", "response": ["x"]}], "where text is needed"),
        ([{"prefix": "A", "response": None}], "no response in responses.jsonl: each one is null"),
    ],
)
def test_a_bad_file_is_refused(records, said):
    with pytest.raises(ValueError, match=said):
        recorded(records)


def body(path, text, finish):
    return Request({"model": "m", "messages": []}, path).reply(text, finish, prompt_tokens=9000).body


def openai_lines(text):
    def line(status, body):
        return {"id": "batch_req_1", "response": {"status_code": status, "body": body}, "error": None}

    return [
        line(0, body("", text, "stop")),
        line(200, body("", text[:20], "length")),
        line(400, {"error": {"message": TOO_LONG}}),
        line(400, {"error": {"message": FLAGGED}}),
        line(500, {"error": {"message": "Oops."}}),
        line(200, body("", text, "abort")),
    ]


def vllm_lines(text):
    def failed(error):
        return {"response": {"status_code": 400, "body": None}, "error": error}

    right, cut, *_, aborted = openai_lines(text)
    return [right, cut, failed(TOO_LONG), failed({"error": {"message": FLAGGED}}), failed("Oops."), aborted]


def anthropic_lines(text):
    def succeeded(text, finish):
        return {"result": {"type": "succeeded", "message": body("/messages", text, finish)}}

    def errored(type, message):
        return {"result": {"type": "errored", "error": {"error": {"type": type, "message": message}}}}

    return [
        succeeded(text, "stop"),
        succeeded(text[:20], "max_tokens"),
        errored("invalid_request_error", "prompt is too long: 99 tokens > 9 maximum"),
        succeeded("", "refusal"),
        errored("api_error", "Oops."),
        {"result": {"type": "expired"}},
    ]


def gemini_lines(text):
    return [
        {"response": body("generateContent", text, "stop")},
        {"response": body("generateContent", text[:20], "max_tokens")},
        {"error": {"code": 3, "message": TOO_LONG}},
        {"response": {"promptFeedback": {"blockReason": "OTHER"}}},
        {"error": {"code": 13, "message": "Oops."}},
        {"error": {"code": 8, "message": "You have used too many tokens."}},
    ]


@pytest.mark.parametrize("lines_for", [openai_lines, vllm_lines, anthropic_lines, gemini_lines])
def test_each_line_of_a_batch_gets_the_usual_verdict_and_none_is_tried_again(lines_for):
    task = synthetic(per_bin=6)
    column = "key" if lines_for is gemini_lines else "custom_id"
    lines = [
        lines_for(sample.target)[number] | {column: id}
        for number, (sample, id) in enumerate(zip(task.dataset, custom_ids(per_bin=6), strict=True))
    ]
    files = [str(save(lines[:2], Path("out.jsonl"))), str(save(lines[2:], Path("errors.jsonl")))]
    (log,) = eval(task, reading(files), fail_on_error=False)
    assert list(values(log, "outcome").values()) == ["exact", "output_cut", "overflow", "blocked"]
    assert log.samples[0].output.usage.input_tokens == 9000
    assert "Oops." in log.samples[4].error.message
    assert log.samples[5].error
    assert [sum(event.event == "model" for event in sample.events) for sample in log.samples] == [1] * 6


def test_a_later_batch_makes_up_for_a_failed_line():
    task = synthetic()
    right, *_, failed, _ = (
        line | {"custom_id": custom_ids()[0]} for line in openai_lines(task.dataset[0].target)
    )
    save([failed], Path("first.jsonl"))
    save([right], Path("second.jsonl"))
    assert metrics(run(task, reading("first.jsonl,second.jsonl")), "ratio")["mean"] == 1


def test_a_null_response_that_reached_the_limit_is_cut_and_scores_0():
    log = run(synthetic(), recorded([{"id": "4n-0000", "response": None, "finish_reason": "length"}]))
    assert values(log, "outcome") == {"4n-0000": "output_cut"}
    assert values(log, "ratio") == {"4n-0000": 0}


def test_rows_that_share_a_prefix_are_found_by_id_and_never_by_that_prefix():
    first, second = deepmind_record(0), deepmind_record(1)
    second = {
        name: str(value).replace(second["answer"][:12], first["answer"][:12])
        for name, value in second.items()
    }
    path = save([first, second], Path("rows.csv"))
    by_id = [
        {"id": f"2n-000{number}", "response": row["answer"]} for number, row in enumerate([first, second])
    ]
    assert metrics(run(mrcr(path), recorded(by_id)), "ratio")["mean"] == 1
    by_prefix = recorded([{"prefix": second["answer"][:12], "response": second["answer"]}])
    for task in (mrcr(path), mrcr(path, num_examples=1)):
        assert "Give each record its row" in failure(task, by_prefix)


@pytest.mark.parametrize("other", [{"seed": 1}, {"deal": 1}])
@pytest.mark.parametrize("column", ["custom_id", "id", "prefix"])
def test_responses_for_other_rows_are_never_graded(other, column):
    (sample,) = synthetic().dataset
    names = {"custom_id": custom_ids()[0], "id": sample.id, "prefix": sample.target[:10]}
    model = recorded([{column: names[column], "response": sample.target}])
    assert metrics(run(synthetic(), model), "ratio")["mean"] == 1
    (log,) = eval(synthetic(**other), model)
    assert "another source, seed, deal or selection" in log.error.message
    assert not log.samples


def test_several_responses_to_a_row_are_one_for_each_epoch():
    answer = synthetic().dataset[0].target
    model = recorded([{"id": 7, "prefix": answer[:10], "response": text} for text in (answer, "No.")])
    assert "Pass --epochs 2" in failure(synthetic(), model)
    log = run(synthetic(), model, epochs=3)
    assert [sample.output.completion for sample in log.samples] == [answer, "No.", ""]
    assert metrics(log, "ratio")["mean_of_scored"] == 0.5


@pytest.mark.parametrize(
    ("name", "write", "kind"),
    [
        ("r.csv", lambda frame: frame.to_csv(), "empty_cell"),
        ("r.csv", lambda frame: frame.to_csv(na_rep="NaN"), "unrecorded"),
        ("r.jsonl", lambda frame: frame.to_json(orient="records", lines=True), "unrecorded"),
        ("r.json", lambda frame: json.dumps(frame.fillna(float("nan")).to_dict("records")), "unrecorded"),
    ],
)
def test_a_missing_response_as_pandas_saves_it_is_missing(name, write, kind):
    task = synthetic(per_bin=2)
    first, second = (sample.target for sample in task.dataset)
    frame = pd.DataFrame({"prefix": [first[:10], second[:10]], "response": [first, None]})
    Path(name).write_text(write(frame), encoding="utf-8")
    assert metrics(run(task, reading(name)), "ratio")["mean_of_scored"] == 1
    assert report()["runs"][0]["standings"]["missing"] == 1
    assert kinds() == [kind]


@pytest.mark.parametrize(("finish", "warned"), [("stop", True), ("length", False)])
def test_an_empty_cell_is_unscored_unless_its_finish_reason_explains_it(finish, warned):
    log = run(synthetic(), recorded([{"id": "4n-0000", "response": "", "finish_reason": finish}], "r.csv"))
    assert (values(log, "ratio") == {"4n-0000": 0}) != warned
    assert ("empty_cell" in kinds()) == warned


@pytest.mark.parametrize("lines_for", [openai_lines, gemini_lines])
@pytest.mark.parametrize("as_text", [str, json.dumps])
def test_a_batch_that_went_through_a_csv_file_is_refused_with_the_fix(lines_for, as_text):
    line = {"custom_id": "4n-0000", "response": as_text(lines_for("Abc")[0]["response"])}
    with pytest.raises(ValueError, match=r"whole reply, written as text\. Give the batch's own"):
        recorded([line], "r.csv")


def test_a_null_error_in_a_body_is_no_error():
    task = synthetic()
    line = openai_lines(task.dataset[0].target)[0] | {"custom_id": custom_ids()[0]}
    line["response"]["body"]["error"] = None
    assert metrics(run(task, recorded([line])), "ratio")["mean"] == 1


def test_a_csv_that_was_converted_to_crlf_scores_as_the_clean_one():
    task = synthetic(per_bin=2)
    records = [{"prefix": sample.target[:10], "response": sample.target} for sample in task.dataset]
    assert "\n" in records[0]["response"]
    path = save(records, Path("r.csv"), lineterminator="\n")
    rewrite(path, lambda data: data.replace(b"\n", b"\r\n"))
    assert metrics(run(task, reading("r.csv")), "ratio")["mean"] == 1
    # Beside a response with bare line feeds, these are the model's own.
    records[0]["response"] = records[0]["response"].replace("\n", "\r\n")
    assert metrics(run(task, recorded(records, "own.csv")), "ratio")["mean"] < 1


@pytest.mark.parametrize("name", ["r.jsonl", "r.csv"])
def test_other_columns_of_a_users_own_change_nothing(name):
    answer = synthetic().dataset[0].target
    own = {"id": 3, "error": False, "result": {"ok": 1}, "usage": {"tokens": 9}}
    model = recorded([{"prefix": answer[:10], "response": answer} | own], name)
    assert metrics(run(synthetic(), model), "ratio")["mean"] == 1


def test_a_space_after_each_separator_is_no_part_of_a_response():
    answer = synthetic().dataset[0].target
    quoted = answer.replace('"', '""')
    Path("r.csv").write_text(f'prefix, response\n{answer[:10]}, "{quoted}"\n', encoding="utf-8")
    assert metrics(run(synthetic(), reading("r.csv")), "ratio")["mean"] == 1


@pytest.mark.parametrize("orient", [None, "split"])
def test_pandas_json_by_column_is_refused_with_the_fix(orient):
    pd.DataFrame({"prefix": ["A"], "response": ["x"]}).to_json("r.json", orient=orient)
    pd.DataFrame([openai_record()]).to_json("rows.json", orient=orient)
    for read in (lambda: reading("r.json"), lambda: mrcr("rows.json")):
        with pytest.raises(ValueError, match=r'columns where rows are needed.*orient="records"'):
            read()


def test_a_list_valued_prompt_in_pandas_csv_is_refused_with_the_fix():
    record = openai_record()
    pd.DataFrame([record | {"prompt": json.loads(record["prompt"])}]).to_csv("rows.csv")
    with pytest.raises(ValueError, match=r"as Python prints it.*json\.dumps"):
        mrcr("rows.csv")


def test_another_task_is_refused():
    task = Task([Sample("Prepend Abc to the 1st (1 indexed) ode. Do not include more.")])
    assert "only the samples of inspect_tasks/mrcr" in failure(
        task, recorded([{"prefix": "Abc", "response": "A"}])
    )


def test_the_report_names_the_models_that_a_batchs_lines_name():
    task = synthetic(per_bin=2)
    lines = [
        {"custom_id": sample.id, "response": {"body": {"model": name, "choices": [{"message": said}]}}}
        for sample, name in zip(task.dataset, ("large", "small"), strict=True)
        for said in [{"content": sample.target}]
    ]
    run(task, recorded(lines))
    assert report()["runs"][0]["answered_by"] == ["large", "small"]


@pytest.mark.parametrize("cell", ["NA", "NULL", "None", "#N/A", "null", "\\N", " <NA>", "#NAME?"])
@pytest.mark.parametrize("finish", ["same", "stop"])
def test_a_csv_cell_that_stands_for_no_value_is_none_in_every_column(cell, finish):
    task = synthetic(per_bin=2)
    first, second = task.dataset
    empty = {"prefix": cell, "error": cell, "finish_reason": cell if finish == "same" else finish}
    records = [
        empty | {"id": first.id, "response": first.target},
        empty | {"id": second.id, "response": cell},
    ]
    assert metrics(run(task, recorded(records, "r.csv")), "ratio")["mean_of_scored"] == 1
    assert report()["runs"][0]["standings"] == {"graded": 1, "refused": 0, "doubtful": 0, "missing": 1}


@pytest.mark.parametrize("text", ["NA", "NaN", "None"])
def test_a_json_string_is_always_an_answer(text):
    (sample,) = synthetic().dataset
    log = run(synthetic(), recorded([{"prefix": sample.target[:10], "response": text, "error": "NA"}]))
    assert values(log, "ratio") == {sample.id: 0}


def deepminds_output(records, predictions):
    """As their runner saves it: the rows' own columns, and two more."""
    frame = pd.DataFrame(records).assign(prediction=predictions, score=0.5)
    frame.to_csv("results.csv", index=False)
    return reading("results.csv")


def test_deepminds_own_output_is_matched_by_its_rows_though_they_share_prefixes():
    records = deepmind_groups(2)
    # Another conversation with the same question and answer, as a file of another bin may have.
    longer = records[0] | {"queries": "More. " + records[0]["queries"]}
    predictions = ["No.", records[3]["answer"], "", records[0]["answer"], records[0]["answer"]]
    model = deepminds_output([longer, *reversed(records)], predictions)
    log = run(mrcr(save(records, Path("rows.csv"))), model)
    assert list(values(log, "outcome").values()) == ["exact", "wrong_nth", "other", "exact"]


def with_one_prefix(*records):
    prefix = records[0]["answer"][:12]
    return [
        {name: str(value).replace(record["answer"][:12], prefix) for name, value in record.items()}
        for record in records
    ]


def test_a_prefix_that_a_row_of_another_file_has_asks_for_ids():
    first, second = with_one_prefix(deepmind_record(0), deepmind_record(1, tokens=12_000))
    save([first], Path("folder/a.csv"))
    save([second], Path("folder/b.csv"))
    responses = [{"prefix": row["answer"][:12], "response": row["answer"]} for row in (second, first)]
    assert "Give each record its row" in failure(mrcr("folder", bins="8k"), recorded(responses[:1]))
    assert "Give each record its row" in failure(mrcr("folder/a.csv"), recorded(responses), epochs=2)


@pytest.mark.parametrize("source", ["deepmind"], indirect=True)
def test_deepminds_published_rows_always_ask_for_ids_as_their_other_files_are_not_at_hand(source):
    task = mrcr(**source)
    responses = [{"prefix": sample.target[:12], "response": sample.target} for sample in task.dataset]
    assert "Give each record its row" in failure(task, recorded(responses))


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_joined_files_are_read_though_each_has_a_byte_order_mark(kind):
    task = synthetic(per_bin=2)
    dialect = {"quoting": csv.QUOTE_ALL} if kind == "csv" else {}
    parts = [
        save(
            [{"id": each.id, "response": each.target}], Path(f"r.{kind}"), "utf-8-sig", **dialect
        ).read_bytes()
        for each in task.dataset
    ]
    Path(f"r.{kind}").write_bytes(b"".join(parts))
    assert list(values(run(task, reading(f"r.{kind}")), "ratio").values()) == [1, 1]


@pytest.mark.parametrize("others", [0, 1, 5])
def test_responses_that_begin_with_other_prefixes_are_suspect_and_many_are_refused(others, warnings):
    own, foreign = (list(synthetic(per_bin=10, seed=seed).dataset) for seed in (0, 1))
    texts = [sample.target for sample in foreign[:others] + own[others:]]
    texts[-2:] = ["Unfortunately I cannot.", "x" + texts[-1][1:]]
    model = recorded([{"id": sample.id, "response": text} for sample, text in zip(own, texts, strict=True)])
    (log,) = eval(synthetic(per_bin=10), model)
    assert ["begin with another prefix" in each for each in warnings].count(True) == (others == 1)
    if others == 5:
        assert "5 of 10 recorded responses begin with another prefix" in log.error.message
    else:
        assert log.status == "success"
