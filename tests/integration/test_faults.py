"""Two admins at once, a full or read-only disk, and records that are damaged or too new."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from machines import in_mount_namespace
from wheels import kernel_wheel

USE = ["run", "--module", "thing", "python", "-c", "import thing; print(thing.EDITION)"]
ATTEMPT = "builds/thing/1.0-sse2/1"


@pytest.fixture
def site(site, base):
    site.import_kernel(base, "x86-64")
    return site


def new_import(site, base, edition, name="thing"):
    folder = site.home / f"{name}-{edition}"
    folder.mkdir()
    (folder / "proof.py").write_text(f"import {name}\n")
    wheel = kernel_wheel(folder, "x86-64", name, edition=edition)
    return ["import", wheel, "--base", base, "--proof", folder / "proof.py"]


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


def test_admins_who_work_at_once_all_get_their_builds(site, base):
    build = ["build", site.tiny_recipe(base), "--target", "sse4"]
    others = [new_import(site, base, 0, name) for name in ("a", "b", "c")]
    commands = [build, build, *others, ["modules"], ["survey"], ["remove", "thing/1.0-sse2"]]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda command: site.tfhpc(*command), commands))
    assert site.published() == ["a/1.0-sse2", "b/1.0-sse2", "c/1.0-sse2", "tiny/1.0-sse4"]
    assert [x.name for x in site.root.glob("builds/tiny/1.0-sse4/[0-9]*")] == ["1"]
    site.shell("ml a b c tiny; python -c 'import a, b, c, tiny'")


def test_a_user_who_starts_python_during_republishing_gets_a_whole_build(site, base):
    imports = [new_import(site, base, edition) for edition in range(1, 7)]
    late = "import time, thing; time.sleep(0.1); open(thing.__path__[0] + '/kernel.so')"
    with ThreadPoolExecutor(1) as pool:
        admin = pool.submit(lambda: [site.tfhpc(*command) for command in imports])
        editions = []
        while not admin.done() or editions[-1:] != [6]:
            done = site.shell(f'ml thing/1.x; python -c "{late}; print(thing.EDITION)"')
            assert done.stderr == "" and not (admin.done() and admin.exception())
            editions.append(int(done.stdout))
    assert editions == sorted(editions) and len(set(editions)) > 1


@pytest.fixture
def remounted(site):
    """Moves the site and the user into a mount namespace, where the site is a small tmpfs."""
    shutil.copytree(site.root, site.home / "copy")
    mount = 'mount -t tmpfs -o size=32m,mode=755 none "$1"; cp -a "$2/." "$1"; echo'
    holder = subprocess.Popen(
        [*in_mount_namespace(mount, site.root, site.home / "copy"), "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert holder.stdout.readline()
    enter = ["nsenter", f"--target={holder.pid}", "--mount"]
    if os.geteuid() != 0:
        enter += ["--user", "--preserve-credentials"]
    enter += ["env", "-C", site.home]
    outside = site.run
    site.run = lambda *command, **options: outside(*enter, *command, **options)
    yield site
    holder.communicate()


@pytest.mark.parametrize("verb", ["import", "build"])
def test_a_disk_that_fills_at_any_point_loses_nothing_and_a_rerun_finishes(remounted, base, verb):
    site = remounted
    package = "thing" if verb == "import" else "tiny"
    failures = 0
    for edition, pages in enumerate(range(0, 200, 2), 1):
        command = new_import(site, base, edition)
        if verb == "build":
            command = ["build", site.tiny_recipe(base, edition=edition), "--target", "sse4"]
            site.run("cp", "-R", f"/proc/{os.getpid()}/root{site.root}/recipes", site.root)
        before = site.tfhpc(*USE).stdout
        fill = f'cat /dev/zero >"$0" || truncate -s -{4096 * pages} "$0"'
        site.run("sh", "-c", fill, site.root / "filler")
        done = site.tfhpc(*command, status=None, timeout=60)
        assert site.tfhpc(*USE).stdout in (before, f"{edition}\n")
        site.run("rm", site.root / "filler")
        if done.returncode == 0:
            break
        failures += 1
        assert done.returncode == 1 and "No space left" in done.stderr, done.stderr
        site.tfhpc(*command)
        show = f"import {package}; print({package}.EDITION)"
        assert site.tfhpc("run", "--module", package, "python", "-c", show).stdout == f"{edition}\n"
    assert failures > 3 and done.returncode == 0


def test_a_build_can_be_removed_and_freed_on_a_full_disk(remounted):
    site = remounted
    site.run("sh", "-c", 'echo "build.grace = \'1s\'" >"$0"', site.root / "site.toml")
    for command in (["remove", "thing/1.0"], ["modules"]):
        site.run("sh", "-c", 'sleep 1; ! cat /dev/zero >>"$0"', site.root / "filler")
        site.tfhpc(*command)
    site.run("test", "!", "-e", site.root / ATTEMPT)


def test_a_read_only_site_serves_users_and_refuses_changes_in_words(remounted, base):
    site = remounted
    site.run("mount", "-o", "remount,ro", site.root)
    assert site.shell("ml thing; python -c 'import thing; print(thing.EDITION)'").stdout == "0\n"
    for command in (
        "status",
        "groups",
        "jobgen true",
        "logs thing/1.0-sse2",
        "export thing/1.0-sse2 -o x",
    ):
        site.tfhpc(*command.split())
    for command in (new_import(site, base, 1), ["remove", "thing/1.0-sse2"], ["modules"]):
        assert "Read-only file system" in site.tfhpc(*command, status=1).stderr
    site.run("mount", "-o", "remount,rw", site.root)
    assert site.tfhpc(*USE).stdout == "0\n"


@pytest.mark.parametrize("record", ["index.json", f"{ATTEMPT}/build.json", "nodes/*.json"])
@pytest.mark.parametrize("text", ["", "\0" * 99, '{"format": 1, "builds": 7}', "[" * 100000])
def test_a_damaged_record_is_reported_and_spoils_nothing_else(site, base, record, text):
    (file,) = site.root.glob(record)
    file.write_text(text)
    assert site.tfhpc(*USE).stdout == "0\n"
    assert file.name + " is damaged" in site.tfhpc("status").stderr
    site.import_kernel(base, "x86-64", "other")
    assert site.published() == ["other/1.0-sse2", "thing/1.0-sse2"]
    assert site.tfhpc(*USE).stdout == "0\n"


@pytest.mark.parametrize(
    "record, commands",
    [
        ("index.json", ["import", "modules", "remove thing/1.0-sse2", "promote thing/1.0"]),
        (f"{ATTEMPT}/build.json", ["import", "remove thing/1.0-sse2"]),
        ("nodes/*.json", ["survey"]),
    ],
)
def test_a_record_of_a_newer_format_is_refused_and_left_alone(site, base, record, commands):
    (file,) = site.root.glob(record)
    file.write_text(json.dumps({"format": 2, "all": "is different"}))
    before = contents(site.root)
    for command in commands:
        arguments = new_import(site, base, 1) if command == "import" else command.split()
        done = site.tfhpc(*arguments, status=None)
        assert done.returncode != 0 and "format 2" in done.stderr, command
    assert contents(site.root) == before
    assert "newer-record" in [one["id"] for one in site.findings()]
