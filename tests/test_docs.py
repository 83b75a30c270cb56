"""The manual's Python examples run as written, and its links and commands exist."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import hotc_modal as hm
from tracker.sam import loading

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "dataset_card.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page: blocks
    for page in PAGES
    if (blocks := re.findall(r"(?<!-->\n)^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
}


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    return hm.simulate(tmp_path_factory.mktemp("docs") / "sim", videos=6, frames=8, size=(128, 96))


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, sim, tiny_sam, tmp_path, monkeypatch):
    """A tiny random model stands in for whichever the example names."""
    shutil.copytree(sim, tmp_path / "sim")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "snapshot_download", lambda *arguments, **options: tiny_sam)
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    (script := tmp_path / "example.py").write_text("\n".join(EXAMPLES[page]))
    assert "hm" in runpy.run_path(str(script), run_name="__main__") or "datasets" in EXAMPLES[page][0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_commands_and_options_exist(cli):
    lines = (line for page in PAGES for line in page.read_text().replace("\\\n", " ").splitlines())
    wanted = {}
    for words in (shlex.split(line, comments=True) for line in lines if line.startswith("hotc-modal ")):
        command = tuple(words[1 : 3 if words[1] == "train" else 2])
        wanted.setdefault(command, set()).update(word for word in words if word.startswith("--"))
    assert len(wanted) > 10
    for command, options in wanted.items():
        outcome = cli(*command, "--help")
        assert outcome.status == 0 and options <= set(re.findall(r"--[\w-]+", outcome.out)), command
