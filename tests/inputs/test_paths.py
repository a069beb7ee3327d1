import os
import shutil
import subprocess
import sys
from pathlib import Path

from inspect_ai import eval

from support.rows import deepmind_record, save
from support.shared import ROOT


def test_the_folder_of_another_copy_of_the_package_is_not_the_users():
    shutil.copytree(ROOT / "inspect_tasks", "checkout")
    save([deepmind_record()], Path("rows.csv"))
    (log,) = eval("checkout/mrcr.py", model="mrcr-baseline/reader", task_args={"source": "rows.csv"})
    assert log.samples[0].target == deepmind_record()["answer"]


def test_a_relative_source_follows_a_change_of_directory(tmp_path, monkeypatch):
    for number in (1, 2):
        monkeypatch.chdir(save([deepmind_record(number)], tmp_path / str(number) / "rows.csv").parent)
        task = os.path.relpath(ROOT / "inspect_tasks/mrcr.py")
        (log,) = eval(task, model="mrcr-baseline/reader", task_args={"source": "rows.csv"})
        assert log.samples[0].target == deepmind_record(number)["answer"]
        assert Path.cwd().name == str(number)


USE_THE_PACKAGE = """
import builtins, csv, os, re, sys
import inspect_ai, openai

inspect_ai.model.get_model("openai/gpt-4o", api_key="none")
modules = [builtins, csv, os, os.path, re, sys, openai]
modules += [module for name, module in sys.modules.items() if name.partition(".")[0] == "inspect_ai"]

def outside():
    functions = [{name: value for name, value in vars(each).items() if callable(value)} for each in modules]
    return functions, set(os.supports_fd), list(sys.path), csv.field_size_limit(), os.getcwd()

hooks = []
sys.addaudithook(lambda event, _: hooks.append(event) if event == "sys.addaudithook" else None)
before, variables = outside(), dict(os.environ)
import inspect_tasks._registry, inspect_tasks.commands.main
assert (outside(), dict(os.environ), hooks) == (before, variables, [])
inspect_tasks.mrcr("rows.csv")
assert outside() == before
print("unchanged")
"""


def test_neither_importing_the_package_nor_making_a_task_changes_another_module():
    save([deepmind_record()], Path("rows.csv"))
    assert subprocess.check_output([sys.executable, "-c", USE_THE_PACKAGE], text=True) == "unchanged\n"
