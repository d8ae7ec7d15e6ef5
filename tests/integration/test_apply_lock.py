"""site.lock: two sites install from the tests' own channel, which gets newer packages meanwhile."""

import json
import shutil

import pytest

from channels import LEVEL, SHOW, Channel, serving, use_channel
from declarations import actions, assert_settled, declare
from helpers import AVX2, SSE4, need
from sites import Site

NET = {"install": "net/1.2", "with": ["extra"], "default": True}


@pytest.fixture
def channel(tmp_path, site):
    need("avx2" in site.json("survey", "--no-save")["features"], "a CPU with AVX2")
    return Channel(tmp_path / "channel")


def cluster(home, name, url, *tables, like=None, **nodes):
    """A site with these nodes. It gets the site.lock of `like`, as if from git."""
    site = use_channel(Site(home, name), url)
    for node, features in nodes.items():
        site.add_node(node, features)
    declare(site, *tables, start=f'build.channel = "{url}"')
    if like:
        shutil.copy(like.root / "site.lock", site.root)
    return site


def packages(site):
    """By build, what conda's own records say is in its base."""
    return {
        "{package}/{version}-{target}".format(**build): sorted(
            path.stem for path in (site.root / build["base"]["prefix"]).glob("conda-meta/*.json")
        )
        for build in json.loads((site.root / "index.json").read_text())["builds"]
    }


def move_on(channel):
    channel.add("blas", "3.0")
    channel.add("extra", "3.0")
    channel.add_net("1.2.2", "3.11", "x86-64", 1)


def lock(site):
    return (site.root / "site.lock").read_text()


def test_a_second_cluster_gets_the_same_packages_after_the_channel_has_moved_on(tmp_path, channel):
    first = cluster(tmp_path, "first", channel.root.as_uri(), NET, n1=SSE4, n3=AVX2)
    made = ["install net/1.2.1-sse3", "install net/1.2.1-avx2"]
    assert actions(first.json("apply")) == [*made, "lock"]
    assert str(tmp_path) not in lock(first) and "://" not in lock(first)
    move_on(channel)
    assert_settled(first)

    with serving(channel.root) as (url, asked):
        second = cluster(tmp_path, "second", url, NET, like=first, m1=SSE4, m2=AVX2)
        assert actions(second.json("apply", "--dry-run")) == made and asked == []
        answer = second.json("apply")
    assert actions(answer) == made
    assert all("proved on" in one["detail"] for one in answer["changes"])
    assert not [path for path in asked if "repodata" in path]
    assert packages(second) == packages(first) and lock(second) == lock(first)
    assert "extra-2.0-0" in packages(second)["net/1.2.1-sse3"]
    assert second.tfhpc("run", "--module", "net", "python", "-c", SHOW).stdout.startswith("haswell")
    assert_settled(second)


def test_a_cluster_with_older_nodes_adds_a_build_of_the_same_versions(tmp_path, channel):
    url = channel.root.as_uri()
    table = {**NET, "python": "3.11"}
    first = cluster(tmp_path, "first", url, table, n3=AVX2)
    first.tfhpc("apply")
    move_on(channel)
    second = cluster(tmp_path, "second", url, table, like=first, m1=SSE4)
    assert "lock" in actions(second.json("apply"))
    both = packages(second)
    assert both["net/1.2.1-avx2"] == packages(first)["net/1.2.1-avx2"]
    differing = set(both["net/1.2.1-avx2"]) ^ set(both["net/1.2.1-sse3"])
    assert all(name.startswith(("net-1.2.1-", LEVEL)) for name in differing)
    # The lock now serves both clusters.
    shutil.copy(second.root / "site.lock", first.root)
    assert not first.json("apply")["changed"] and lock(first) == lock(second)


def test_the_version_holds_until_an_update_is_asked_for(tmp_path, channel):
    url = channel.root.as_uri()
    site = cluster(tmp_path, "site", url, {"install": "net/1.2", "groups": ["sse4"]}, n1=SSE4)
    site.tfhpc("apply")
    move_on(channel)

    def plan(table, *options):
        cluster(tmp_path, "site", url, table)
        return actions(site.json("apply", "--dry-run", *options))

    same = {"install": "net/1.2", "groups": ["sse4"]}
    assert plan({**same, "install": "net/1.2.1"}) == ["lock"]
    assert plan({**same, "with": ["extra"]}) == ["install net/1.2.1-sse3", "lock"]
    assert plan({"install": "net/1.2"}) == ["install net/1.2.1-avx2", "lock"]
    assert plan({"install": "net/1.2", "groups": ["sse3-sm70"]}) == []
    assert plan(same, "--update") == ["install net/1.2.2-sse3", "lock"]


def test_gpus_that_the_lock_has_nothing_for_get_a_build_of_their_own(tmp_path, channel):
    url = channel.root.as_uri()
    channel.add("cuda-version", "12.0")
    channel.add_net("1.2.1", "3.12", "haswell", 3, ["blas", "cuda-version"], kind="cuda")
    channel.add_net("1.2.1", "3.11", "haswell", 3, ["blas", "cuda-version"], kind="cuda")
    table = {"install": "net/1.2", "python": "3.11"}
    first = cluster(tmp_path, "first", url, table)
    first.tfhpc("apply")
    second = cluster(tmp_path, "second", url, table, like=first)
    second.add_node("g1", AVX2, gpus=["7.0"])
    second.add_node("m1", SSE4)
    assert "install net/1.2.1-avx2-sm70" in actions(second.json("apply", "--dry-run"))

    # Without the channel's index, the nodes that run a locked environment still get it.
    with serving(channel.root, lambda path: "repodata" in path) as (url, _):
        cluster(tmp_path, "second", url, table)
        done = second.tfhpc("apply", "--dry-run", status=1)
    assert "net/1.2.1-avx2 " in done.stdout and "for the CPU alone" in done.stderr
    assert "group sse4 (m1) gets no net/1.2.1: no locked environment" in done.stderr


def test_an_adopted_install_and_a_recipes_base_are_locked(tmp_path, channel):
    url = channel.root.as_uri()
    first = cluster(tmp_path, "first", url)
    recipe = first.root / "recipes" / (first.tiny_recipe("BASE") + ".toml")
    conda = 'base.conda = ["python=3.11", "extra"]'
    recipe.write_text(recipe.read_text().replace('base.prefix = "BASE"', conda))
    first.tfhpc("build", "tiny")
    first.tfhpc("install", "net/1.2.0", "--with", "extra<2", "--suffix", "old")
    first.tfhpc("apply", "--adopt")
    assert_settled(first, "--prune")

    move_on(channel)
    second = cluster(tmp_path, "second", url, like=first)
    shutil.copy(first.root / "site.toml", second.root)
    shutil.copytree(first.root / "recipes", second.root / "recipes")
    second.tfhpc("apply")
    assert packages(second) == packages(first) and lock(second) == lock(first)
    assert len(packages(first)) == 2 and str(tmp_path) not in lock(first)


@pytest.mark.parametrize(
    "old, new, said",
    [
        ('  "installs"', '<<<<<<< HEAD\n  "installs"', "line 3"),
        ("linux-64/", "../", "is not a package's file"),
        ("a" * 64, "", "is not a checksum"),
        ('"format": 1', '"format": 2', "newer tfhpc"),
    ],
)
def test_a_damaged_lock_is_refused_and_kept(site, old, new, said):
    package = {"file": "linux-64/tensorflow-2.19.1-0.conda", "sha256": "a" * 64}
    entry = {"install": "tensorflow", "with": [], "groups": [], "module": "tensorflow/2.19.1"}
    entry.update(python="3.11", environments=[[package]])
    text = json.dumps({"format": 1, "installs": [entry], "recipes": []}, indent=2)
    declare(site, {"install": "tensorflow"})
    site.write("site.lock", text.replace(old, new))
    done = site.tfhpc("apply", status=None)
    assert done.returncode != 0 and "site.lock" in done.stderr and said in done.stderr
    assert lock(site) == text.replace(old, new)
