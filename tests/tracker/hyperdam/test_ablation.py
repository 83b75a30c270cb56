import shutil

import numpy as np

import hotc_modal as hm
from hotc_modal.box_files import read_boxes
from tracker.sam.operations import Encode


def test_rows_share_the_encoder_match_their_trackers_and_resume(cli, tmp_path, tiny_sam, monkeypatch):
    root, out = hm.simulate(tmp_path / "sim", videos=2, frames=6, size=(96, 64)), tmp_path / "out"
    encoded, serve = [], Encode.serve
    monkeypatch.setattr(Encode, "serve", lambda _, model, batch: encoded.extend(batch) or serve(model, batch))
    first = cli("ablate", root, "--out", out, "--model", tiny_sam)
    assert first.status == 0 and len(encoded) == 12
    assert "B4 + RTS fill" in first.out and "simulated" in first.out and (out / "report" / "report.html").exists()
    assert cli("ablate", root, "--out", out, "--model", tiny_sam).out == first.out and len(encoded) == 12
    moved = shutil.copytree(tiny_sam, tmp_path / "moved")
    assert cli("ablate", root, "--out", out, "--model", moved).out == first.out and len(encoded) == 12
    assert "another resolution" in cli("ablate", root, "--out", out, "--model", tiny_sam, "--resolution", 96).error

    video, last = hm.open_dataset(root)[1], max(out.glob("P*"))
    for row, name, expander in [
        (out / "B0", "dam4sam", None),
        (out / "B4", "hyperdam", "builtin"),
        (last, "hyperdam-plus", None),
    ]:
        track = hm.load_tracker(name, tiny_sam, expander=expander).track(video)
        np.testing.assert_allclose(read_boxes(row / f"{video.name}.txt"), track.boxes, atol=1e-3)
