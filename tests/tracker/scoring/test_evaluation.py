import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import hotc_modal as hm
from hotc_modal.box_files import write_boxes
from hotc_modal.box_tables import write_table

AUCS = {"nir-car": 1, "vis-car": 0.5, "vis-ball&mirror9": 0}


def aucs(*arguments, **options):
    return {name: video.auc for name, video in hm.evaluate(*arguments, **options).per_video.items()}


def tracks(videos):
    return [SimpleNamespace(name=name, boxes=rows) for name, rows in videos.items()]


def table(path, videos):
    write_table(path, [(name, n, box) for name, rows in videos.items() for n, box in enumerate(rows, 1)])
    return path


def write_tree(root, split, videos, with_truth=True):
    for name, rows in videos.items():
        sensor, title = name.split("-")
        folder = root / split / f"HSI-{sensor.upper()}-FalseColor" / title
        write_boxes(folder / "init_rect.txt", rows[0])
        if with_truth:
            write_boxes(folder / "groundtruth_rect.txt", rows)
        (folder / "description.txt").write_text("OCC\n" if title == "car" else "BC\n")
        for frame in range(len(rows)):
            Image.new("RGB", (48, 32)).save(folder / f"{frame + 1:04}.jpg")
    return root


@pytest.mark.parametrize("name", ["MHT", "BAE-Net", "SEE-Net", "MMF-Net", "SiamBAG", "CSSTrack"])
def test_published_results_get_their_published_scores(real_data, tmp_path, name):
    root = real_data / "hotc2020"
    folder = root / "results" / name
    if name == "SiamBAG":
        with pytest.raises(hm.DataError, match="no result for trucker; rename truck_001"):
            hm.evaluate(folder, root / "truth")
        for path in folder.iterdir():
            shutil.copyfile(path, tmp_path / path.name.replace("truck_", "trucker_"))
        folder = tmp_path
    summary = hm.evaluate(folder, root / "truth").summary()
    expected = json.loads((root / "expected.json").read_text())[name]
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert summary["videos"] == 35


def test_every_form_of_results_scores_alike(results, truth, save, tmp_path):
    only_csv = table(tmp_path / "kaggle" / "submission.csv", results)
    by_name = {track.name: track for track in tracks(results)}
    lists = {name: rows.tolist() for name, rows in results.items()}
    for form in (results, lists, by_name, tracks(results), iter(tracks(results)), only_csv, str(only_csv.parent)):
        assert aucs(form, truth) == AUCS


def test_every_form_of_truth_scores_alike(results, truth, save, tmp_path):
    root = write_tree(tmp_path / "data", "training", truth)
    data = hm.open_dataset(root)
    folders = [save("a", truth, "{}_gt.txt"), save("b", truth, "{}/groundtruth_rect.txt")]
    for form in (root, data, list(data), table(tmp_path / "truth.csv", truth), *folders):
        assert aucs(results, form) == AUCS
    assert hm.evaluate(results, root).per_attribute["OCC"].auc == 0.75


@pytest.mark.parametrize("pattern", ["{}.txt", "{}_001.txt", "{}.csv", "{0}/{0}_001.txt", "MHT_{}.txt", "{}_MHT.TXT"])
def test_file_names_may_vary(results, truth, save, pattern):
    assert aucs(save("MHT", results, pattern), truth) == AUCS


def test_results_may_lie_in_a_folder_for_each_sensor(results, truth, save):
    run = save("run", {f"HSI-{name[:3].upper()}/{name[4:]}": rows for name, rows in results.items()})
    assert aucs(run, truth) == AUCS


def test_other_files_beside_the_boxes_do_no_harm(results, truth, save):
    run = save("run", results)
    table(run / "submission.csv", results)
    (run / "masks").mkdir()
    for name in ("run.json", "README.txt", "._nir-car.txt", "nir-car_time.txt", "masks/nir-car.txt"):
        (run / name).write_bytes(b"\xff no boxes")
    Image.new("RGB", (48, 32)).save(run / "success.png")
    assert aucs(run, truth) == AUCS and hm.evaluate(run, truth).unmatched == ()
    assert aucs(truth, save("run", truth)) == dict.fromkeys(AUCS, 1)


def test_one_track_file_or_array_is_scored_on_one_video(results, truth, save, tmp_path):
    video = hm.open_dataset(write_tree(tmp_path / "data", "training", truth))["vis-car"]
    file = save("run", {"output": results["vis-car"]}) / "output.txt"
    for form in (tracks(results)[1], file, results["vis-car"], results):
        assert aucs(form, video) == {"vis-car": 0.5}
    assert hm.evaluate(results["vis-car"], truth["vis-car"]).auc == 0.5


def test_another_videos_result_is_never_taken_for_the_only_one(truth, save):
    wrong = {"nir-car": truth["vis-car"]}
    for form in (wrong, tracks(wrong)[0], save("run", wrong) / "nir-car.txt"):
        with pytest.raises(hm.DataError, match="no result for vis-car"):
            hm.evaluate(form, {"vis-car": truth["vis-car"]})


def test_a_bare_title_serves_where_only_one_video_has_it(results, truth):
    results["Ball&Mirror9"] = results.pop("vis-ball&mirror9")
    assert aucs(results, truth) == AUCS
    with pytest.raises(hm.DataError, match="cannot tell how car and the videos nir-car, vis-car"):
        hm.evaluate({"car": results["nir-car"]}, truth)


def test_two_results_for_one_video_are_refused(results, truth):
    with pytest.raises(hm.DataError, match="give each video once"):
        hm.evaluate(tracks(results) * 2, truth)


def test_a_missing_video_is_an_error_until_it_is_left_out_by_name(results, truth):
    del results["vis-car"]
    with pytest.raises(hm.DataError, match=r"no result for vis-car; track what is missing.*--videos"):
        hm.evaluate(results, truth)
    scores = hm.evaluate(results, truth, videos="nir-car")
    assert list(scores.per_video) == ["nir-car"] and scores.unmatched == ()
    with pytest.raises(hm.DataError, match="has no video nir-bus"):
        hm.evaluate(results, truth, videos=["nir-car", "nir-bus"])


@pytest.mark.parametrize(("frames", "max_frames"), [(0, None), (5, None), (7, None), (2, 3), (7, 3)])
def test_a_wrong_length_is_an_error(results, truth, frames, max_frames):
    results["vis-car"] = np.ones((frames, 4))
    with pytest.raises(hm.DataError, match=f"vis-car: {frames} boxes for 6 frames"):
        hm.evaluate(results, truth, max_frames=max_frames)


def test_max_frames_scores_whole_and_cut_runs_alike(results, truth):
    for form in (results, {name: rows[:3] for name, rows in results.items()}):
        assert hm.evaluate(form, truth, max_frames=3).auc_pooled == (3 + 1.5) / 8


def test_a_name_in_two_splits_needs_a_split(results, truth, tmp_path):
    write_tree(tmp_path, "training", truth)
    write_tree(tmp_path, "ranking", {"vis-car": results["vis-car"]})
    with pytest.raises(hm.DataError, match=r"vis-car twice.*--split"):
        hm.evaluate(results, tmp_path)
    for form in (tmp_path, hm.open_dataset(tmp_path)):
        assert aucs(results, form, split="ranking") == {"vis-car": 1}


def test_a_video_without_truth_is_an_error_only_if_it_was_tracked(results, truth, tmp_path):
    write_tree(tmp_path, "training", truth)
    write_tree(tmp_path, "validation", {"nir-bus": truth["nir-car"]}, with_truth=False)
    assert aucs(results, tmp_path) == AUCS
    with pytest.raises(hm.DataError, match="nir-bus has no true boxes"):
        hm.evaluate({**results, "nir-bus": truth["nir-car"]}, tmp_path)


def test_the_training_table_is_matched_by_position_and_block(results, truth, tmp_path):
    blocks = [
        ("nir-car", truth["nir-car"] + 50),
        *reversed(truth.items()),
        ("vis-ball&mirror9", truth["vis-ball&mirror9"]),
        ("nir-car", truth["nir-car"][:3]),
    ]
    rows = [(name, box) for name, block in blocks for box in block]
    write_table(tmp_path / "2026training.csv", [(name, n, box) for n, (name, box) in enumerate(rows, 1)])
    assert aucs(results, tmp_path / "2026training.csv") == AUCS
    with pytest.raises(hm.DataError, match="do not pick one of the 3 blocks of rows for nir-car"):
        hm.evaluate({**results, "nir-car": truth["nir-car"] + 9}, tmp_path / "2026training.csv")


def test_attributes_are_read_either_way_round_and_titles_cover_every_sensor(results, truth):
    for attributes in ({"OCC": ["car", "bus"], "SV": ["nir-car"]}, {"car": ["OCC"], "nir-car": ["SV"]}):
        scores = hm.evaluate(results, truth, attributes=attributes)
        assert {name: part.auc for name, part in scores.per_attribute.items()} == {"OCC": 0.75, "SV": 1}
    with pytest.raises(hm.DataError, match="names none of the videos"):
        hm.evaluate(results, truth, attributes={"OCC": ["bus"]})


def test_the_toolkit_protocol_sees_a_trees_truth_and_a_track_as_their_files_hold_them(tmp_path, save):
    videos = {"vis-car": np.array([[5, 5, 9, 9], [np.nan] * 4])}
    root = write_tree(tmp_path / "data", "training", videos)
    for form in (save("run", videos), tracks(videos)):
        scores = hm.evaluate(form, root, "toolkit")
        assert (scores.auc, scores.dp20) == (0.5, 1)


@pytest.mark.parametrize("value", [None, 7, [], {"nir-car": "text"}, {"nir-car": np.ones((4, 5))}])
def test_what_is_not_boxes_is_refused(truth, value):
    with pytest.raises(hm.DataError, match="the results"):
        hm.evaluate(value, {"nir-car": truth["nir-car"]})
