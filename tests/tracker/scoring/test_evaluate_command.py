import json

import pytest

import hotc_modal as hm


def test_json_is_keyed_by_folder_and_stands_alone_on_standard_output(cli, results, truth, save, tmp_path):
    run = save("run", {**results, "vis-bus": truth["vis-car"]})
    outcome = cli("evaluate", run, save("gt", truth), "--truth", tmp_path / "gt", "--json", "--report", tmp_path / "r")
    document = json.loads(outcome.out)
    expected = {"auc": 0.5, "dp20": 2 / 3, "auc_pooled": 7 / 12, "dp20_pooled": 10 / 12, "simulated": False}
    assert {key: document["run"][key] for key in expected} == pytest.approx(expected)
    assert document["run"]["per_video"]["vis-car"]["auc"] == 0.5
    assert document["gt"]["auc_difference"]["mean"] == 0.5
    assert "no such video: vis-bus" in outcome.err and (tmp_path / "r" / "report.html").is_file()


def test_tables_set_trackers_side_by_side(cli, results, truth, save, tmp_path):
    (tmp_path / "attributes.json").write_text('{"OCC": ["car"]}')
    arguments = save("a/run", results), save("b/run", truth), "--attributes", tmp_path / "attributes.json"
    lines = [" ".join(line.split()) for line in cli("evaluate", *arguments, "--truth", arguments[1]).out.splitlines()]
    assert "Video Frames a/run b/run" in lines
    assert "vis-car 6 0.500 / 1.000 1.000 / 1.000" in lines
    assert "vis 2 0.250 / 0.500 1.000 / 1.000" in lines
    assert "OCC 2 0.750 / 1.000 1.000 / 1.000" in lines
    assert "a/run 0.5000 0.6667 0.5833 0.8333" in lines


def test_options_choose_what_is_scored(cli, results, truth, save, monkeypatch):
    monkeypatch.chdir(save("run", results))
    options = "--videos", "nir-car, vis-car", "--max-frames", 2, "--protocol", "toolkit", "--json"
    scores = json.loads(cli("evaluate", ".", "--truth", save("gt", truth), *options).out)["run"]
    assert (scores["videos"], scores["frames"], scores["protocol"]) == (2, 4, "toolkit")


def test_simulated_truth_is_called_simulated_everywhere(cli, tmp_path, save):
    assert cli("simulate", tmp_path / "sim", "--videos", 1, "--frames", 4).status == 0
    run = save("run", {video.name: video.amodal_boxes for video in hm.open_dataset(tmp_path / "sim")})
    assert "The truth is simulated" in cli("evaluate", run, "--truth", tmp_path / "sim", "--report", run).out
    assert "The truth is simulated" in (run / "report.html").read_text()
    scores = json.loads(cli("evaluate", run, "--truth", tmp_path / "sim", "--json").out)["run"]
    assert scores["simulated"] and scores["auc"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere --truth gt", "nowhere: no such file"),
        ("gt --truth nowhere", "nowhere: "),
        ("empty --truth gt", "empty: holds no box files"),
        ("gt --truth empty", "empty: holds no"),
        ("gt broken --truth gt", "nir-car.txt, line 2"),
        ("gt --truth gt --split test", "no splits"),
        ("gt --truth gt --protocol otb", "default, toolkit"),
        ("gt --truth gt --max-frames 0", "--max-frames"),
        ("gt --truth gt --attributes gt/nir-car.txt", "not valid JSON"),
        ("gt --truth gt --report gt/nir-car.txt", "nir-car.txt"),
    ],
)
def test_bad_input_gives_one_line_and_no_scores(cli, truth, save, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    save("gt", truth)
    (save("broken", truth) / "nir-car.txt").write_text("1,2,3,4\n1,2")
    (tmp_path / "empty").mkdir()
    outcome = cli("evaluate", *arguments.split())
    assert cause in outcome.error and not outcome.out
