"""Build the wheel, install it in a new environment outside the checkout, and use it there. Run by `make wheel`.

The environment borrows this one's dependencies, but not its editable link to the checkout.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("hotc_modal", "loaders", "tracker", "annotator")
USE = """
import sys
from pathlib import Path
import hotc_modal as hm
from tracker.sam.random_models import save_tiny_sam2

assert hm.__file__.startswith(sys.prefix), hm.__file__
for name in hm.__all__:
    getattr(hm, name)
data = hm.open_dataset(hm.pack("sim", "cache"))
tracker = hm.load_tracker("hyperdam-plus", save_tiny_sam2(Path("model")))
print(hm.evaluate([tracker.track(video) for video in data], data))
"""


def open_review_page(command, folder):
    arguments = [command, "review", "cache", "--project", "masks.sqlite", "--no-model", "--port", "0"]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            (address,) = re.findall(r"http://\S+", server.stdout.readline())
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.set_default_timeout(120_000)
                page.goto(address)
                page.get_by_text("0 of 8 frames reviewed").wait_for()
        finally:
            server.terminate()


def main():
    with tempfile.TemporaryDirectory(prefix="wheel vérifiée ") as scratch:
        folder = Path(scratch)

        def run(*command, check=True):
            return subprocess.run(
                command, cwd=folder, check=check, text=True, stderr=None if check else subprocess.PIPE
            )

        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
        (wheel,) = folder.glob("*.whl")
        files = (path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file())
        sources = {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
        missing = sources - set(zipfile.ZipFile(wheel).namelist())
        assert not missing, f"the wheel lacks {sorted(missing)}"

        venv.create(folder / "env")
        python, command = folder / "env/bin/python", folder / "env/bin/hotc-modal"
        run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", wheel)
        (packages,) = folder.glob("env/lib/*/site-packages")
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

        run(command, "simulate", "sim", "--videos", "2", "--frames", "4", "--size", "96x64")
        run(python, "-c", USE)
        (folder / "tracker.py").touch()
        assert "shadows" in run(python, "-c", "import hotc_modal as hm; hm.load_tracker", check=False).stderr
        run(command, "check", "cache")
        open_review_page(command, folder)
    print("The wheel works.")


if __name__ == "__main__":
    main()
