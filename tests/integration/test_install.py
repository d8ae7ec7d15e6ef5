"""Installing for real from a small channel, and all that can go wrong with that."""

import json
import shutil
import time

import pytest

from channels import SHOW, Channel, add_usual_nodes, serving, use_channel
from helpers import SSE4, need
from machines import in_mount_namespace
from sites import Site
from wheels import compile_library, kernel_wheel

BOTH = ["net/1.2.1-avx2", "net/1.2.1-sse3"]


@pytest.fixture
def channel(tmp_path):
    return Channel(tmp_path / "channel")


@pytest.fixture
def site(site, channel):
    need("avx2" in site.json("survey", "--no-save")["features"], "a CPU with AVX2")
    return add_usual_nodes(use_channel(site, channel.root.as_uri()))


def march(site, module="net"):
    return site.tfhpc("run", "--module", module, "python", "-c", SHOW).stdout.split()[0]


def disk(site):
    return int(site.run("du", "-sk", site.root / "bases").stdout.split()[0])


def test_a_later_level_shares_files_and_versions_and_a_second_run_changes_nothing(site, channel):
    assert site.json("install", "net/1.2", "--group", "sse4")["changed"]
    first = disk(site)
    channel.add("blas", "3.0")
    answer = site.json("install", "net/1.2")
    assert site.published() == BOTH and march(site) == "haswell"
    assert disk(site) < 1.6 * first
    for build in answer["builds"]:
        assert {"name": "blas", "version": "2.0", "build": "0"} in build["packages"]
        assert build["state"] == "published" and build["bytes"] > 100e6
    assert [build["proofs"][0]["said"] for build in answer["builds"]] == ["x86-64", "haswell"]
    weights = list(site.root.glob("bases/*/lib/python3.11/site-packages/net/weights.bin"))
    assert len(weights) == 2 and weights[0].samefile(weights[1])
    assert not site.json("install", "net/1.2")["changed"]
    assert "installed" in site.tfhpc("status").stdout
    assert site.findings("--no-jobs") == []
    done = site.tfhpc("install", "net/1.2", "--python", "3.10", status=2)
    assert "is published with Python 3.11" in done.stderr

    site.tfhpc("export", "net/1.2.1-sse3", "-o", "out")
    site.run("micromamba", "create", "-y", "-p", site.home / "copy", "--file", "out/packages.txt")
    assert site.run("copy/bin/python", "-c", "import net; print(net.MARCH)").stdout == "x86-64\n"


def test_a_virtual_environment_outlives_the_build_that_it_was_made_on(site):
    site.tfhpc("install", "net", "--group", "avx2")
    site.shell("module load net; python -m venv --without-pip mine")
    (old,) = site.root.glob("bases/net-*")
    site.tfhpc("install", "net", "--group", "avx2", "--with", "extra<2")
    show = ["mine/bin/python", "-c", "import net, extra; print(extra.VERSION)"]
    assert site.run(*show).stdout == "1\n" and not old.is_symlink()
    site.write("site.toml", (site.root / "site.toml").read_text() + 'grace = "1s"')
    time.sleep(1.1)
    site.tfhpc("install", "net", "--group", "avx2", "--with", "extra<2")
    assert old.is_symlink() and site.run(*show).stdout == "1\n"
    site.tfhpc("remove", "net/1.2.1-avx2")
    time.sleep(1.1)
    site.tfhpc("modules")
    assert not [path for path in site.root.glob("bases/net-*") if path.exists()]


def test_code_that_needs_more_than_its_package_says_is_kept_from_older_nodes(site, channel, base):
    channel.add_net("2.0", "3.11", "sandybridge", 1)
    answer = site.json("install", "net", status=1)
    assert site.published() == ["net/2.0-avx"]
    assert answer["unserved"][0]["group"] == "sse4"
    assert "n1 lacks AVX" in answer["unserved"][0]["reasons"][0]

    # A compiled and an imported build then stand beside the installed one.
    recipe = site.root / "recipes" / (site.tiny_recipe(base) + ".toml")
    text = recipe.read_text().replace('package = "tiny"', 'package = "net"')
    recipe.write_text(text.replace('version = "1.0"', 'version = "2.0"'))
    site.tfhpc("build", "tiny", "--group", "sse4")
    site.tfhpc("import", kernel_wheel(site.home, "haswell", "net", "2.0"), "--base", base)
    assert site.published() == ["net/2.0-avx", "net/2.0-avx2", "net/2.0-sse4"]
    assert (march(site), march(site, "net/2.0-avx")) == ("haswell", "sandybridge")
    site.shell("module load net/2.0-sse4; python -c 'import tiny'")
    assert site.json("install", "net")["unserved"] == []


def test_a_dead_mirror_harms_nothing_and_the_same_command_finishes(site, channel):
    dead = ["_v3_"]
    with serving(channel.root, lambda path: any(word in path for word in dead)) as (url, _):
        use_channel(site, url.replace("//", "//admin:hunter2x9@"))
        site.tfhpc("install", "net", "--group", "sse4")
        done = site.tfhpc("install", "net", status=1)
        assert "could not be installed" in done.stderr and "run the command again" in done.stderr
        assert "hunter2x9" not in done.stderr and march(site) == "x86-64"
        assert len(list(site.root.glob("bases/*/"))) == 1
        dead.clear()
        site.tfhpc("install", "net")
    assert site.published() == BOTH
    assert site.run("grep", "-rIl", "hunter2x9", site.root).stdout == f"{site.root}/site.toml\n"
    shutil.rmtree(site.home / ".local/share/mamba", ignore_errors=True)
    shutil.rmtree(site.home / ".cache", ignore_errors=True)
    assert "cannot read the index of" in site.tfhpc("install", "net", status=1).stderr


def test_a_package_that_is_not_what_the_index_says_is_refused(site, channel):
    archive = channel.root / "linux-64/blas-2.0-0.tar.bz2"
    archive.write_bytes((channel.root / "linux-64/blas-1.0-0.tar.bz2").read_bytes())
    assert "could not be installed" in site.tfhpc("install", "net", status=1).stderr
    assert site.published() == []


def test_a_full_disk_harms_nothing_and_the_same_command_finishes(site):
    script = """mount -t tmpfs -o size=1g,mode=755 none "$TFHPC_SITE/bases"
        tfhpc install net --group sse4
        used=$(df --output=used "$TFHPC_SITE/bases" | tail -n 1)
        mount -o "remount,size=$((used + 60000))k" "$TFHPC_SITE/bases"
        if tfhpc install net 2>said; then exit 1; fi
        tfhpc run --module net python -c 'import net'
        mount -o remount,size=1g "$TFHPC_SITE/bases"
        tfhpc install net"""
    (site.root / "bases").mkdir()
    site.run(*in_mount_namespace(script), "true")
    assert "is full. Free some space" in (site.home / "said").read_text()
    assert site.published() == BOTH


def test_it_works_on_a_file_system_without_hard_links(site):
    fake = "#include <errno.h>\n" + "".join(
        f"int {name}() {{ errno = EPERM; return -1; }}\n" for name in ("link", "linkat")
    )
    site.tfhpc("install", "net", env={"LD_PRELOAD": str(compile_library(site.home / "l.so", fake))})
    assert site.published() == BOTH and march(site) == "haswell"
    assert [path.stat().st_nlink for path in site.root.glob("bases/*/lib/blas-2.0")] == [1, 1]


def test_proxies_and_mirrors_apply(site, channel):
    files = site.home / "files"
    files.mkdir()
    shutil.copy(channel.root / "linux-64/blas-2.0-0.tar.bz2", files)
    with serving(channel.root) as (proxy, proxied), serving(files) as (mirror, mirrored):
        # The channel's port is closed, so only the proxy can answer for it.
        with serving(files) as (closed, _):
            use_channel(site, closed)
        site.tfhpc("install", "net", "--group", "sse4", env={"http_proxy": proxy})
        assert f"{closed}/linux-64/blas-2.0-0.tar.bz2" in proxied and mirrored == []
        site.write("site.toml", f'[build]\nchannel = "{proxy}"\nmirrors = ["{mirror}"]')
        (channel.root / "linux-64/blas-2.0-0.tar.bz2").unlink()
        site.tfhpc("install", "net")
    assert site.published() == BOTH and "/blas-2.0-0.tar.bz2" in mirrored


def test_what_was_fetched_elsewhere_installs_without_a_network(site, channel):
    elsewhere = use_channel(Site(site.home, "elsewhere"), channel.root.as_uri())
    targets = ["--target", "sse4", "--target", "avx2"]
    elsewhere.tfhpc("fetch", "net/1.2", *targets, "--with", "extra", "-o", "it's here")
    shutil.rmtree(channel.root)
    site.write("site.toml", f'[build]\ndownloads = "../it\'s here"\nchannel = "{channel.root}"')
    site.add_node("el8", SSE4, glibc="2.28")
    site.tfhpc("install", "net/1.2", "--with", "extra")
    assert site.published() == BOTH
    index = json.loads((site.root / "index.json").read_text())
    assert [build["with"] for build in index["builds"]] == [["extra"]] * 2
    done = site.tfhpc("install", "net/1.2.0", status=1)
    assert "Among the fetched packages" in done.stderr
