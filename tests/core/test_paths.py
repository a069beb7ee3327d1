import shutil

from inspect_tasks.core import paths
from support.shared import ROOT


def test_the_folder_of_another_copy_of_the_package_is_not_the_users(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "_ON_IMPORT", tmp_path)
    monkeypatch.chdir(shutil.copytree(ROOT / "inspect_tasks", tmp_path / "checkout"))
    assert paths.users_path("quiz.py") == tmp_path / "quiz.py"
