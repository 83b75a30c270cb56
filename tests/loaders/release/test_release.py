import errno
import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

import hotc_modal as hm
from hotc_modal.files import exclusive
from loaders.release.card import fields_table
from loaders.release.writer import write_release
from tests.loaders.labels import by_name, plain, random_masks, varied

SAMPLES = Path(__file__).parent / "version_1"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.fixture
def release(tmp_path):
    hm.write_annotations(varied(), tmp_path / "release")
    return tmp_path / "release"


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("sample", ["release", "coco.json"])
def test_version_1_still_opens(sample):
    assert by_name(hm.read_annotations(SAMPLES / sample)) == by_name(varied())


def test_plain_load_dataset_gives_a_row_a_frame(release, load_dataset):
    splits = load_dataset(release)
    assert splits.num_rows == {"training": 6, "validation": 3, "train": 1, "ranking_2": 2}
    unlabelled, drawn, hidden, _, full, _ = splits["training"]
    assert (unlabelled["mask"], unlabelled["modal_box"], unlabelled["status"]) == (None, None, "unlabelled")
    assert np.array_equal(coco.decode(drawn["mask"]), np.tri(8, 12))
    assert (drawn["modal_box"], drawn["id"], drawn["sensor"]) == ([0, 0, 8, 8], "nir-ball&mirror9_2", "nir")
    assert (coco.area(hidden["mask"]), hidden["modal_box"], hidden["amodal_box"]) == (0, None, [1, 2, 3, 4])
    assert (full["frame"], full["id"], full["status"]) == (4, "nir-ball&mirror9_16309", "model-labelled")
    assert splits["validation"][0]["annotation_only"]


def test_real_davis_masks_come_through_unchanged(real_data, tmp_path, cli, load_dataset):
    clips = real_data / "clips"
    for folder in clips.glob("davis_*"):
        shutil.copytree(folder / "masks", tmp_path / "masks" / folder.name)
    assert cli("import", tmp_path / "masks", tmp_path / "release", "--data", clips).status == 0
    rows, data = load_dataset(tmp_path / "release")["train"], hm.open_dataset(clips, annotations=tmp_path / "release")
    files = sorted(clips.glob("davis_*/masks/*.png"))
    assert len(rows) == len(files) > 100
    for row, path in zip(rows, files, strict=True):
        original = np.asarray(Image.open(path).convert("L")) > 0
        assert (row["video"], row["frame"]) == (path.parts[-3], int(path.stem))
        assert np.array_equal(coco.decode(row["mask"]), original)
        assert np.array_equal(data[row["video"]].mask(row["frame"]), original)
        assert row["modal_box"] == (coco.toBbox(row["mask"]).tolist() if original.any() else None)


def test_the_card_has_true_counts_and_keeps_text_as_text(release):
    from huggingface_hub import DatasetCard

    card = DatasetCard.load(release / "README.md")
    assert card.data.license == ["cc-by-4.0", "unknown"]
    for fact in (
        "4 videos and 12 frames",
        "| training | 1 | 6 | 1 |",
        "| model-labelled | a model proposed the mask, and nobody reviewed it | 1 |",
        "Annotation-only: validation.",
        "Simulated videos: 1 of 4",
        r"A \| B \<i\>",
    ):
        assert fact in card.text


def test_the_project_card_describes_the_real_fields():
    from huggingface_hub import DatasetCard

    card = DatasetCard.load(Path(__file__).parents[3] / "dataset_card.md")
    assert card.data.license == "cc-by-4.0"
    assert fields_table() in card.text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "SHA-256"),
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
    ],
)
def test_a_damaged_file_is_refused_by_name(release, damage, cause):
    damage(path := next(release.glob("data/training-*")))
    with pytest.raises(hm.DataError, match=f"{path.name}.*{cause}"):
        hm.open_release(release)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(version=2), "version 2 is newer"),
        (lambda manifest: manifest.pop("videos"), "damaged"),
        (lambda manifest: manifest["videos"][0].update(frames="6"), "damaged"),
        (lambda manifest: manifest["files"].update({"../outside.parquet": "0"}), "damaged"),
        (lambda manifest: manifest["videos"].pop(), "does not hold the videos"),
        (lambda manifest: manifest["videos"][0].update(name="nir-other"), "not those that manifest.json describes"),
        (lambda manifest: manifest["videos"][1].update(annotation_only=False), "not those that manifest.json"),
    ],
)
def test_a_newer_or_altered_manifest_is_refused(release, change, cause):
    edit_manifest(release, change)
    with pytest.raises(hm.DataError, match=cause):
        list(hm.open_release(release))


def test_only_a_release_is_replaced_and_only_when_asked(release, tmp_path):
    new = [plain(random_masks(2))]
    with pytest.raises(hm.HotcError, match="--overwrite"):
        hm.write_annotations(new, release)
    with pytest.raises(hm.HotcError, match="holds other files"):
        hm.write_annotations(new, tmp_path, overwrite=True)
    with exclusive(release), pytest.raises(hm.HotcError, match="another run"):
        hm.write_annotations(new, release, overwrite=True)
    (release / "data/mine.parquet").write_text("kept")
    hm.write_annotations(new, release, overwrite=True)
    assert list(hm.open_release(release)) == new
    assert len(list(release.glob("data/*"))) == 2


def test_a_full_disk_leaves_the_old_release_whole_and_a_new_one_can_be_run_again(release, tmp_path, monkeypatch):
    def write_bytes(path, content, write=Path.write_bytes):
        if next(room) == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    def files(folder):
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}

    new = [plain(random_masks(2), split=split) for split in ("training", "validation")]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        for folder, fitting in itertools.product((release, tmp_path / "new"), range(4)):
            before, room = files(folder), itertools.count(fitting, -1)
            with pytest.raises(OSError):
                hm.write_annotations(new, folder, overwrite=True)
            assert files(folder) == before
    assert list(hm.open_release(release)) == varied()
    hm.write_annotations(new, tmp_path / "new")
    assert list(hm.open_release(tmp_path / "new")) == new


@pytest.mark.parametrize("format", ["release", "coco", "hdf5", "png"])
def test_bad_videos_leave_nothing_behind(tmp_path, format):
    good = plain(random_masks(1))
    bad = hm.VideoAnnotations("vis-bad", None, 12, 9, good.frames)
    for videos, cause in (([good, good], "twice"), ([], "no video"), ([good, bad], "malformed RLE")):
        with pytest.raises(hm.DataError, match=cause):
            hm.write_annotations(videos, tmp_path / "out", format)
        assert not any(tmp_path.iterdir())


def test_a_mask_needs_a_status():
    with pytest.raises(hm.DataError, match="frame 0: the status is 'unlabelled'; use accepted"):
        hm.VideoAnnotations("clip", None, 1, 1, [hm.FrameAnnotation("1")])


def test_a_name_that_is_not_utf8_is_refused_by_name(tmp_path):
    with pytest.raises(hm.DataError, match=r"caf.*not UTF-8; rename"):
        hm.write_annotations([plain(random_masks(1), "caf\udce9")], tmp_path / "out")


def test_a_video_under_two_licences_lists_each_in_the_cards_header(release, tmp_path):
    from huggingface_hub import DatasetCard

    video = replace(next(iter(hm.open_release(release))), license="mit; cc-by-4.0")
    write_release([video], tmp_path / "both")
    assert DatasetCard.load(tmp_path / "both" / "README.md").data.license == ["cc-by-4.0", "mit"]
