"""What `status` tells an admin."""

import json
import os
import random
import re
import shutil
import time

import pytest

from helpers import AVX, AVX2, SSE4
from machines import add_fake_gpu_build
from wheels import kernel_wheel, make_wheel

TODAY = time.strftime("%Y-%m-%d")


@pytest.fixture
def publish(site, base):
    def import_version(version, march="x86-64", *options):
        wheel = kernel_wheel(site.home, march, version=version)
        site.tfhpc("import", wheel, "--base", base, "--unproved", *options)
        shutil.rmtree(site.root / "nodes")  # the import has surveyed this machine

    return import_version


def table(site, first):
    """The table whose heading starts with this cell, as its rows by their first cells."""
    for text in site.tfhpc("status").stdout.split("\n\n"):
        head, *rows = [re.split(r"  +", line) for line in text.splitlines()]
        if head[0] == first:
            return {row[0]: dict(zip(head[1:], row[1:])) for row in rows}
    return {}


def versions(site):
    return {one["module"]: one for one in site.json("status")["versions"]}


def test_a_group_with_a_lower_build_is_told_from_one_with_none(site, publish):
    publish("1.0", "x86-64", "--isa", "sse4")
    publish("2.0", "haswell")
    for name, features in (("old", SSE4), ("mid", AVX), ("new", AVX2)):
        site.add_node(name, features)
    assert table(site, "BUILD FOR GROUP") == {
        "thing/1.0": {"sse4": "sse4", "avx": "sse4", "avx2": "sse4"},
        "thing/2.0": {"sse4": "none", "avx": "none", "avx2": "avx2"},
    }
    assert re.search(r"thing/2.0 +none on mid: it lacks AVX2", site.tfhpc("status").stdout)
    gets = [(one["nodes"], one["module"]) for one in versions(site)["thing/2.0"]["groups"]]
    assert gets == [("old", None), ("mid", None), ("new", "thing/2.0-avx2")]

    site.write("site.toml", 'groups.exclude = "old"')
    assert table(site, "BUILD FOR GROUP")["thing/2.0"]["sse4"] == "excluded"
    assert "none on old" not in site.tfhpc("status").stdout


def test_a_group_whose_nodes_differ_shows_how_many_get_each(site, publish):
    publish("1.0")
    add_fake_gpu_build(site)
    for number in range(3):
        site.add_node(f"g{number}", SSE4, gpus=["7.0"], gpu_driver="535.54")
    site.add_node("g3", SSE4, gpus=["7.0"], gpu_status="broken")
    assert table(site, "BUILD FOR GROUP")["thing/1.0"] == {"sse4-sm70": "sse2-sm70 on 3, sse2 on 1"}


def test_the_stages_the_series_and_the_default_are_shown(site, publish):
    for version in ("1.9", "1.10", "2.0"):
        publish(version)
    publish("3.0", "x86-64", "--hidden")
    site.tfhpc("promote", "thing/2.0", "--default")
    site.tfhpc("remove", "thing/1.10", "--on", "2099-03-31")
    rows = table(site, "VERSION")
    assert [(name, row["STAGE"], row["SERIES"]) for name, row in rows.items()] == [
        ("thing/1.9", "released", "1.x"),
        ("thing/1.10", "ends 2099-03-31", "-"),
        ("thing/2.0", "released", "2.x, default"),
        ("thing/3.0", "hidden", "-"),
    ]
    answer = site.json("status")
    assert answer["defaults"] == {"thing": "thing/2.0"} and not answer["changed"]
    assert answer["series"] == {"thing/1.x": "thing/1.9", "thing/2.x": "thing/2.0"}
    assert [one["stage"] for one in answer["versions"]] == ["released"] * 3 + ["hidden"]
    assert [one["ends_on"] for one in answer["versions"]] == [None, "2099-03-31", None, None]


def test_a_default_that_was_removed_is_named_with_the_command_that_moves_it(site, publish):
    publish("1.0")
    publish("2.0")
    site.tfhpc("remove", "thing/1.0-sse2")
    assert site.json("status")["defaults"] == {"thing": None}
    (command,) = re.findall(r"thing +loads nothing.*`(.*)`", site.tfhpc("status").stdout)
    site.run("sh", "-c", command)
    assert site.json("status")["defaults"] == {"thing": "thing/2.0"}


def test_the_last_proof_and_the_last_use_are_shown(site, base, publish):
    site.import_kernel(base, "x86-64")
    publish("2.0")
    assert "USED" not in site.tfhpc("status").stdout
    site.write("site.toml", "usage.record = true")
    site.tfhpc("modules")
    site.tfhpc("run", "--module", "thing/2.0", "true")
    user = site.run("id", "-un").stdout.strip()
    assert [(row["PROVED"], row["USED"]) for row in table(site, "VERSION").values()] == [
        (TODAY, "never"),
        ("never", f"{TODAY} by {user}"),
    ]
    proved, used = site.json("status")["builds"]
    assert proved["last_proof"].startswith(TODAY) and proved["uses"] == []
    assert used["last_proof"] is None and used["last_use"]["user"] == user


def test_an_imported_environment_that_has_changed_is_not_shown_as_proved(site):
    prefix = site.home / "env"
    site.run("/usr/bin/python3", "-m", "venv", "--without-pip", prefix)
    (packages,) = prefix.glob("lib/*/site-packages")
    wheel = kernel_wheel(site.home, "x86-64")
    site.run("unzip", "-q", wheel, "-d", packages)
    (site.home / "check.py").write_text("import thing")
    site.tfhpc("import", prefix, "--package", "thing", "--proof", "check.py")
    row = table(site, "VERSION")["thing/1.0"]
    assert (row["PROVED"], row["DISK"]) == (TODAY, "outside")
    prefix.rename(site.home / "moved")
    assert table(site, "VERSION")["thing/1.0"]["PROVED"] == "changed since"
    assert "tfhpc prove thing/1.0-sse2" in site.tfhpc("status").stdout
    assert str(prefix) in site.json("status")["builds"][0]["base_change"]


def bytes_of(files):
    return sum({one.stat().st_ino: one.stat().st_size for one in files}.values())


@pytest.mark.parametrize("seed", range(2))
def test_files_that_versions_share_are_counted_once(site, base, seed):
    chance = random.Random(seed)
    names = ["1.0", "2.0", "3.0"]
    for name in names:
        wheel = make_wheel(site.home / f"{name}.whl", {"thing.py": ""}, version=name)
        site.tfhpc("import", wheel, "--base", base, "--unproved")
    trees = sorted(site.root.glob("builds/thing/*/1"))
    for number in range(800):
        first, *others = chance.choices(trees, k=chance.randint(1, 4))
        (first / f"lib/{number}").write_bytes(bytes(chance.randrange(5000)))
        for count, other in enumerate(others):
            os.link(first / f"lib/{number}", other / f"lib/{number}-{count}")
    files = [[one for one in tree.rglob("*") if one.is_file()] for tree in trees]
    total = bytes_of(sum(files, []))
    without = [bytes_of(sum(files[:i] + files[i:][1:], [])) for i in range(3)]
    wanted = [(bytes_of(own), total - rest) for own, rest in zip(files, without)]
    for sizes in ("measured", "remembered", "damaged"):
        answer = site.json("status")
        assert [(one["bytes"], one["own_bytes"]) for one in answer["versions"]] == wanted, sizes
        assert answer["served_bytes"] == total
        kept = list(site.root.glob("sizes/*"))
        assert kept
        for file in kept if sizes == "remembered" else []:
            file.write_text("7 99\nen")


def test_leftovers_are_listed_until_the_command_beside_them_frees_them(site, publish):
    publish("1.0")
    publish("2.0")
    site.tfhpc("remove", "thing/2.0-sse2")
    site.write("builds/thing/3.0-sse2/1/lib/half", "x" * 3_000_000)
    rows = table(site, "LEFTOVER")
    assert rows["thing/2.0-sse2"]["WHY"] == "removed"
    assert rows["thing/2.0-sse2"]["FREED"] > "from " + TODAY
    assert rows["thing/3.0-sse2"]["WHY"] == "unfinished"
    assert site.json("status")["leftovers"][1]["bytes"] == 3_000_000

    index = json.loads((site.root / "index.json").read_text())
    index["retired"][0]["since"] -= 31 * 86400
    site.write("index.json", json.dumps(index))
    for row in table(site, "LEFTOVER").values():
        site.run("sh", "-c", row["FREED"].split("`")[1])
    assert site.json("status")["leftovers"] == []
    assert [one.parts[-3] for one in site.root.glob("builds/thing/*/*/lib")] == ["1.0-sse2"]


@pytest.mark.parametrize("left", [None, "", "lost+found"])
def test_a_site_that_is_not_mounted_is_an_error_and_leaves_the_page_alone(site, left):
    if left is not None:
        (site.root / left).mkdir(parents=True)
    page = site.home / "page.html"
    page.write_text("yesterday's")
    for options in ([], ["--json"], ["--html", page]):
        assert "is mounted" in site.tfhpc("status", *options, status=2).stderr
    assert page.read_text() == "yesterday's"
    site.tfhpc("init")
    assert site.json("status")["builds"] == []


def test_a_fresh_default_site_has_no_builds(site):
    del site.env["TFHPC_SITE"]
    assert "There are no builds" in site.tfhpc("status").stderr
    assert list(site.home.iterdir()) == []


def test_many_groups_and_scattered_nodes_fit_a_screen(site, publish):
    publish("1.0", "haswell")
    for number in range(400):
        site.add_node(f"n{number * 2}", AVX, gpus=[f"{3 + number % 6}.{number % 5}"])
    shown = site.tfhpc("status").stdout
    heads = " ".join(re.findall(r"BUILD FOR GROUP(.*)", shown))
    assert len(heads.split()) == 30 and max(map(len, shown.splitlines())) <= 120
    assert sum(one["count"] for one in versions(site)["thing/1.0"]["groups"]) == 400


def test_the_page_has_only_released_versions_and_no_path(site, base, publish):
    publish("1.0")
    publish("3.77", "x86-64", "--hidden")
    site.add_node("n1", AVX2, ["<b>&"])
    page = site.tfhpc("status", "--html", "-").stdout
    assert "module load thing/1.0" in page and "&lt;b&gt;&amp;" in page
    assert "3.77" not in page and str(site.home) not in page and str(base) not in page
    site.write("templates/status.html.mustache", "{{#versions}}{{load}};{{/versions}}")
    assert site.tfhpc("status", "--html", "-").stdout == "module load thing/1.0;\n"


def test_the_page_is_replaced_in_one_step_and_through_a_link(site, publish):
    publish("1.0")
    real, link = site.home / "real.html", site.home / "link.html"
    real.write_text("yesterday's")
    link.symlink_to("real.html")
    with real.open() as reader:
        site.run("sh", "-c", "umask 077; tfhpc status --html link.html")
        assert reader.read() == "yesterday's"
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o644
    assert real.read_text() == site.tfhpc("status", "--html", "-").stdout
    os.mkfifo(site.home / "pipe")
    for name in ("", ".", "new/", "pipe"):
        assert "needs a file's name" in site.tfhpc("status", "--html", name, status=2).stderr
