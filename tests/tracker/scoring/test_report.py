import csv
import re
from base64 import b64decode

from PIL import Image

import hotc_modal as hm


def test_the_page_holds_its_plots_and_the_csv_every_figure(results, truth, tmp_path):
    scores = hm.evaluate(results, truth, attributes={"OCC": ["car"]})
    page = hm.write_report({"ours": scores, "exact": hm.evaluate(truth, truth)}, tmp_path).read_text()
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    for source, name in zip(sources, ["success.png", "precision.png"], strict=True):
        assert b64decode(source.removeprefix("data:image/png;base64,")) == (tmp_path / name).read_bytes()
        colours = {colour for _, colour in Image.open(tmp_path / name).convert("RGB").getcolors(10**6)}
        assert {(0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00)} <= colours
    assert "+0.5000 [" in page and "simulated" not in page
    rows = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    aucs = {(row["group"], row["name"]): float(row["auc"]) for row in rows if row["tracker"] == "ours"}
    expected = {("all", "all"): 0.5, ("sensor", "vis"): 0.25, ("attribute", "OCC"): 0.75, ("video", "nir-car"): 1}
    assert expected.items() <= aucs.items()


def test_names_stay_text(tmp_path):
    name = r"=<script>$\x$"
    videos = {name: [[1, 2, 3, 4]]}
    page = hm.write_report({name: hm.evaluate(videos, videos, attributes={name: [name]})}, tmp_path).read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    cells = [cell for row in csv.reader((tmp_path / "scores.csv").read_text().splitlines()) for cell in row]
    assert f"'{name}" in cells and name not in cells
