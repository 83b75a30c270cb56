import re

import hotc_modal as hm
from tracker.commands import demo


def test_the_demo_leaves_a_submission_a_report_and_an_overlay_and_says_what_they_are(cli, fake, out, monkeypatch):
    monkeypatch.setattr(demo, "FRAMES", 3)
    result = cli("demo", "--out", out)
    assert result.status == 0
    assert "simulated" in result.out and demo.MODEL in result.out
    assert re.search(rf"^hyperdam +{hm.evaluate(out / 'hyperdam', out / 'data').auc:.4f} ", result.out, re.MULTILINE)
    assert "9 rows, checked against" in result.out
    for file in ("hyperdam/submission.csv", "report/report.html", "report/success.png", "overlay.mp4", "sheet.jpg"):
        assert (out / file).stat().st_size > 0
