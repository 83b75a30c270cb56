import errno
import os
import subprocess
import sys
from importlib.metadata import version
from types import SimpleNamespace

import pytest

import hotc_modal
from hotc_modal.errors import NotFoundError
from hotc_modal.lazy import INSTALL_ROOT


def python(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(INSTALL_ROOT)}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def test_import_help_and_scoring_load_neither_torch_nor_gradio(tmp_path):
    script = """
import sys, hotc_modal, hotc_modal.cli
hotc_modal.cli.main(["--help"])
assert "numpy" not in sys.modules, "a command imports it at the top, which doubles the time of --help"
hotc_modal.evaluate({"a": [[1, 2, 3, 4]]}, {"a": [[1, 2, 3, 4]]})
print(sorted({"torch", "gradio", "transformers", "matplotlib"} & set(sys.modules)))
"""
    done = python(tmp_path, "-c", script)
    assert "evaluate" in done.stdout and done.stdout.endswith("\n[]\n"), done.stderr


@pytest.mark.parametrize("own", ["tracker.py", "loaders/__init__.py"])
def test_a_users_own_module_is_named_where_it_shadows_ours(tmp_path, own):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("print('the script ran')")
    done = python(tmp_path, "-c", "import hotc_modal as hm; print(hm.boxes.area([0, 0, 2, 2])); hm.evaluate")
    assert done.stdout == "4.0\n"
    assert f"{tmp_path / own} shadows" in done.stderr.splitlines()[-1]

    done = python(tmp_path, "-m", "hotc_modal", "evaluate", "run", "--truth", "data")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and line.startswith(f"error: {tmp_path / own} shadows")


def test_a_users_plain_folder_called_tracker_does_no_harm(tmp_path):
    (tmp_path / "tracker").mkdir()
    assert python(tmp_path, "-c", "import hotc_modal; hotc_modal.evaluate").returncode == 0


def test_an_unknown_public_name_is_an_attribute_error():
    assert not hasattr(hotc_modal, "evalute") and "evaluate" in dir(hotc_modal)


def test_version(cli):
    assert cli("--version").out == version("hotc-modal") + "\n"


@pytest.mark.parametrize(("arguments", "cause"), [(["evalute"], "evalute"), (["evaluate", "run"], "--truth")])
def test_wrong_usage_gives_one_line(cli, arguments, cause):
    outcome = cli(*arguments)
    assert outcome.status == 2 and cause in outcome.error


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (NotFoundError("data: no video\n  nir-car"), 1, "error: data: no video nir-car"),
        (PermissionError(errno.EACCES, "Denied", "out"), 1, "error: out: Denied; check the path and its permissions"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_fault_ends_without_a_traceback(cli, monkeypatch, fault, status, message):
    def command():
        raise fault

    monkeypatch.setattr("hotc_modal.cli.import_own", lambda _: SimpleNamespace(command=command))
    outcome = cli("evaluate")
    assert (outcome.status, outcome.err.strip()) == (status, message)


def test_ctrl_c_while_a_command_is_imported_ends_without_a_traceback(cli, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("hotc_modal.cli.import_own", interrupt)
    assert cli("evaluate").status == 130


@pytest.mark.parametrize(
    "command", ["track", "ablate", "calibrate", "expanders", "pack", "propose", "train expander", "train hymamba"]
)
def test_commands_that_open_videos_can_be_told_about_raw_mosaics(cli, tmp_path, command):
    options = {"pack": ["out"], "propose": ["--project", "out"], "expanders": ["--cache", "out"]}
    raw = ["--sensor", "nir", "--mosaic-offset", "three"]
    outcome = cli(*command.split(), tmp_path, *options.get(command, ["--out", "out"]), *raw)
    assert "--mosaic-offset is 'three'" in outcome.error


def test_a_file_given_as_the_output_folder_is_named_and_kept(cli, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert f"{notes}: is a file, where a folder is needed" in cli("simulate", notes).error
    assert notes.read_text() == "mine"
