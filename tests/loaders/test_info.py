import json

import numpy as np

import hotc_modal as hm
from loaders.categories import CATEGORIES, UNLISTED, category
from tests.loaders.trees import Known, encoded, write


def test_the_categories_hold_the_135_families_of_table_3():
    families = " ".join(CATEGORIES.values()).split()
    assert len(families) == len(set(families)) == 110 + 31 - 6
    assert [category(title) for title in ("S_jump2", "toy_car1", "toy1", "carp")] == [
        "People and human activity",
        "Vehicles and traffic",
        "Toys and tabletop games",
        UNLISTED,
    ]


def test_composition_and_a_damaged_video_that_hides_no_other(cli, tmp_path):
    for known in (Known("car1"), Known("car22", "NIR", 4), Known("duck")):
        known.write(tmp_path / "training")
    Known("car3", frames=2).write(tmp_path / "validation")
    assert cli("info", tmp_path).status == 0
    write(tmp_path / "training/HSI-VIS", {"bus.zip": "<html>"})
    outcome = cli("info", tmp_path, "--json")
    assert "bus.zip: a web page" in outcome.error
    report = json.loads(outcome.out)
    stated = {"name": "nir-car22", "sensor": "nir", "split": "training", "frames": 4, "width": 12, "height": 8}
    assert stated.items() <= report["videos"][0].items()
    assert (report["total"], len(report["problems"])) == ({"videos": 4, "frames": 12, "families": 2}, 1)
    assert report["by_sensor"]["vis"]["frames"] == 8 and report["by_family"]["car"]["videos"] == 3
    assert report["by_category"]["Vehicles and traffic"]["splits"]["training"]["frames"] == 7
    assert "Vehicles and traffic 3 9 1 2 / 7 1 / 2" in " ".join(cli("info", tmp_path).out.split())


def test_occlusion_is_the_same_from_a_tree_and_its_release(cli, tmp_path):
    widths = {1: 4, 2: 2, 3: 0, 4: 0, 6: 0, 7: 3}  # Of a 4x4 box; frame 5 is unlabelled.
    files = {
        f"masks/{n:04d}.png": encoded(np.pad(np.ones((4, w), bool), ((0, 4), (0, 12 - w)))) for n, w in widths.items()
    }
    Known("[red]a", frames=7).write(
        tmp_path / "tree/training", beside=files | {"groundtruth_rect.txt": "0,0,4,4\n" * 7}
    )
    hm.write_annotations(hm.read_annotations(tmp_path / "tree"), tmp_path / "release")
    for root in (tmp_path / "tree", tmp_path / "release"):
        counts = json.loads(cli("info", root, "--json").out)["occlusion"]
        assert counts == {
            "labelled": 6,
            "hidden": 3,
            "compared": 3,
            "partly_hidden": 1,
            "full_occlusions": 2,
            "longest_full_occlusion": 2,
        }
        assert "vis-[red]a" in cli("info", root).out


def test_raw_mosaics_need_their_sensor_and_offset(cli, tmp_path):
    write(tmp_path / "raw", {"1.png": encoded(np.ones((43, 62), np.uint16))})
    for command in ("info", "check"):
        assert cli(command, tmp_path / "raw", "--sensor", "nir").status == 1
        assert cli(command, tmp_path / "raw", "--sensor", "nir", "--mosaic-offset", "3, 0").status == 0
    assert "12x8" in cli("info", tmp_path / "raw", "--sensor", "nir", "--mosaic-offset", "3,0").out
    assert "row and column" in cli("info", tmp_path / "raw", "--sensor", "nir", "--mosaic-offset", "3").error
