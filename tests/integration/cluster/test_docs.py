"""Runs each `sh` block of the docs, as a new admin and then as a user would. Slow."""

import os
import re
import shutil

from helpers import FETCHED, ROOT, open_to_all, run, wait_until
from manual import PAGES, blocks
from sites import Site

FIRST = ["admin.md", "user.md"]
# The README's and these start the tests themselves.
ELSEWHERE = ["README.md", "testing.md"]


def test_the_docs_commands_work_in_order(tmp_path, stock_tensorflow):
    site = Site(tmp_path, "apps/tfhpc").share_downloads()
    open_to_all(tmp_path)
    site.write("site.toml", (FETCHED / "site/site.toml").read_text() + 'nodes = "n4"\n')
    site.env["PATH"] += ":" + os.path.dirname(shutil.which("micromamba"))
    (tmp_path / "apps/conda/envs").mkdir(parents=True)
    (tmp_path / "apps/conda/envs/tensorflow-1.10").symlink_to(stock_tensorflow)
    shutil.copy(ROOT / "tests/demo/train.py", tmp_path)

    pages = [ROOT / "docs" / name for name in FIRST]
    pages += [page for page in PAGES if page.name not in FIRST + ELSEWHERE]
    for block in (block for page in pages for block in blocks(page, "sh")):
        # TensorFlow takes hours.
        block = re.sub(r"(tfhpc build tensorflow\S+).*", r"\1 --dry-run >/dev/null", block)
        site.shell(block.replace("/apps", f"{tmp_path}/apps"))

    wait_until(lambda: not run("squeue", "--noheader").stdout)
    (output,) = tmp_path.glob("slurm-*.out")
    assert "the model has learnt" in output.read_text()
    assert (tmp_path / "op/Apptainer.def").exists()
