import os
import shutil
import subprocess
import sys
from pathlib import Path

from inspect_ai import eval

from inspect_tasks.core import paths
from support.rows import deepmind_record, save
from support.shared import ROOT


def test_the_folder_of_another_copy_of_the_package_is_not_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "inspect_tasks", tmp_path / "checkout"))
    assert paths.users_path("quiz.py") == tmp_path / "quiz.py"


def test_a_relative_source_follows_a_change_of_directory(tmp_path, monkeypatch):
    for number in (1, 2):
        monkeypatch.chdir(save([deepmind_record(number)], tmp_path / str(number) / "rows.csv").parent)
        task = os.path.relpath(ROOT / "inspect_tasks/mrcr.py")
        (log,) = eval(task, model="mrcr-baseline/reader", task_args={"source": "rows.csv"})
        assert log.samples[0].target == deepmind_record(number)["answer"]
        assert Path.cwd().name == str(number)


def test_importing_the_package_adds_no_audit_hook_and_chdir_works_as_before(tmp_path):
    code = """
import os, pickle, sys
import inspect_ai
hooks = []
sys.addaudithook(lambda event, _: hooks.append(event) if event == "sys.addaudithook" else None)
takes_a_descriptor = os.chdir in os.supports_fd
import inspect_tasks._registry
assert hooks == []
assert (os.chdir in os.supports_fd) == takes_a_descriptor
pickle.loads(pickle.dumps(os.chdir))(path="..")
print(os.getcwd())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(tmp_path.parent)
