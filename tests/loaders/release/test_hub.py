import json

import numpy as np
import pytest

import hotc_modal as hm
from hotc_modal import masks
from loaders.release.hub import parse_address
from tests.loaders.labels import by_name, plain, random_masks, varied
from tests.loaders.trees import Known


def test_publishing_is_explicit_private_and_uploads_only_the_release(hub, cli, tmp_path):
    hm.write_annotations(varied(), "first")
    assert cli("export", "first", "second").status == 0
    assert hub.requests == []
    (tmp_path / "second/notes.txt").write_text("not for the Hub")
    with (tmp_path / "second/README.md").open("a") as card:
        card.write("An added line.")
    address = cli("export", "second", "second", "--publish", "lab/masks").out.split()[-1]
    assert hub.private["lab/masks"]
    assert {name for name in hub.files("lab/masks") if "data/" not in name} == {
        ".gitattributes",
        "README.md",
        "manifest.json",
    }
    assert hub.files("lab/masks")["README.md"].endswith(b"An added line.")
    assert by_name(hm.open_release(address)) == by_name(varied())
    assert cli("check", address).status == 0
    assert cli("export", "first", "third", "--publish", "lab/open", "--public").status == 0
    assert not hub.private["lab/open"]


def test_a_revision_keeps_its_masks_after_another_is_published_and_opens_offline(hub, cli, tmp_path):
    Known().write(tmp_path / "tree/training")
    addresses = []
    for seed in (0, 1):
        hm.write_annotations([plain(random_masks(3, seed))], f"source{seed}")
        addresses.append(cli("export", f"source{seed}", f"out{seed}", "--publish", "lab/masks").out.split()[-1])
    assert sum("data/" in name for name in hub.files("lab/masks")) == 1
    for is_offline in (False, True):
        if is_offline:
            hub.shutdown()
            hub.server_close()
        for address, seed in ((addresses[0], 0), ("lab/masks", 1), ("hf://datasets/lab/masks@main", 1)):
            assert np.array_equal(hm.open_dataset("tree", annotations=address)[0].mask(2), random_masks(3, seed)[2])


def test_a_foreign_dataset_is_imported_with_its_licence_and_credit(hub, cli, tmp_path):
    Known().write(tmp_path / "tree/training")
    stack = random_masks(3)
    rows = [{"key": f"vis-car1_{n + 1}", "seg": masks.encode(mask)} for n, mask in enumerate(stack)]
    files = {"README.md": b"---\nlicense: cc-by-4.0\n---\n", "a/rows.jsonl": "\n".join(map(json.dumps, rows)).encode()}
    commit = hub.commit("authors/set", files)
    with pytest.raises(hm.DataError, match=r"authors/set: not a release.*import"):
        hm.open_dataset("tree", annotations="authors/set")
    assert "among the columns key, seg" in cli("import", "authors/set", "out").err
    assert cli("import", "authors/set", "out", "--column", "id=key,mask=seg", "--data", "tree").status == 0
    (video,) = hm.open_release("out")
    assert np.array_equal(video.mask(1), stack[1])
    assert video.license == "cc-by-4.0"
    assert f"authors/set, revision {commit}" in (tmp_path / "out/README.md").read_text()


def test_hub_failures_are_one_line_and_keep_the_local_release(hub, cli, monkeypatch):
    hm.write_annotations(varied(), "first")
    hub.commit("lab/other", {"train.csv": b"a,b"})
    assert "neither a folder nor a Hub dataset" in cli("import", "lab/absent", "out").error
    assert "no such revision" in cli("import", "lab/other@v9", "out").error
    assert "holds another dataset" in cli("export", "first", "first", "--publish", "lab/other").error
    assert hub.files("lab/other") == {"train.csv": b"a,b"}
    monkeypatch.setenv("HF_TOKEN", "read-only")
    assert "403" in cli("export", "first", "second", "--publish", "lab/masks").error
    assert len(hm.open_release("second")) == 4
    hub.is_down = True
    assert "cannot be reached" in cli("export", "first", "first", "--publish", "lab/masks").error
    assert "cannot be reached" in cli("import", "lab/never", "out").error


def test_a_mistyped_path_or_option_does_not_reach_the_hub(hub, cli, tmp_path):
    (tmp_path / "out").mkdir()
    assert "no such file" in cli("import", "out/typo", "release").error
    assert "no such file" in cli("info", "nowhere/typo").error
    assert "OWNER/NAME" in cli("export", "out", "release", "--publish", "masks").error
    assert "only a release" in cli("export", "out", "masks.json", "--publish", "lab/masks").error
    assert hub.requests == []


def test_addresses_are_read_as_people_copy_them():
    assert parse_address("lab/masks@refs/pr/3") == ("lab/masks", "refs/pr/3")
    assert parse_address("https://huggingface.co/datasets/lab/masks/tree/v1.0/") == ("lab/masks", "v1.0")
    assert [parse_address(path) for path in ("./masks", "/lab/masks", "a/b/c", "~/masks", "a/b/tree/c")] == [None] * 5


def test_a_licence_that_the_hub_does_not_know_is_one_line(hub, cli):
    hm.write_annotations(varied(), "first")
    error = cli("export", "first", "second", "--license", "CC BY 4.0", "--publish", "lab/masks").error
    assert '"license" must be one of' in error and "--license" in error


def test_a_release_without_its_card_is_refused_before_the_hub_is_asked(hub, cli, tmp_path):
    hm.write_annotations(varied(), "first")
    (tmp_path / "first/README.md").unlink()
    assert "README.md: the card is missing" in cli("export", "first", "first", "--publish", "lab/masks").error
    assert hub.requests == []
