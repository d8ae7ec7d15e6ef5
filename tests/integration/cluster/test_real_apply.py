"""One declaration of the real TensorFlow 2.19 and 1.10 makes two sites, through real Slurm."""

import json
import shutil

from declarations import actions, assert_settled, declare
from helpers import fetched
from sites import Site


def test_site_toml_and_its_lock_make_the_same_site_again(tmp_path, stock_tensorflow):
    first, second = (Site(tmp_path, name).use_fetched_packages() for name in ("first", "second"))
    # The second has the packages' files, as from a mirror, but no list of them to solve with.
    (second.root / "downloads").unlink()
    (second.root / "downloads").mkdir()
    for folder in fetched("downloads").glob("*/"):
        if folder.is_dir():
            (second.root / "downloads" / folder.name).symlink_to(folder)
    for site in (first, second):
        site.tfhpc("survey", "--cluster", "--nodes", "n4")

    new = {"install": "tensorflow/2.19", "default": True}
    old = {"import": str(stock_tensorflow), "remove_on": "2999-03-31"}
    declare(first, new, old)
    first.tfhpc("apply", "--dry-run")
    assert first.tfhpc("apply").stdout.count("proved on n4") == 2
    assert_settled(first)

    for name in ("site.toml", "site.lock"):
        shutil.copy(first.root / name, second.root)
    answer = second.json("apply")
    assert "lock" not in actions(answer) and second.published() == first.published()
    assert sum("proved on n4" in one["detail"] for one in answer["changes"]) == 2
    records = [
        {
            path.stem: json.loads(path.read_text())["sha256"]
            for path in site.root.glob("bases/tensorflow-*/conda-meta/*.json")
        }
        for site in (first, second)
    ]
    assert records[0] == records[1] and len(records[0]) > 50

    declare(second, new)
    assert "not declared: tensorflow/1.10.0" in second.tfhpc("apply").stdout
    second.tfhpc("apply", "--adopt", "--dry-run")
    second.tfhpc("apply", "--adopt")
    assert_settled(second, "--prune")
