"""buildah and Apptainer build example-op's images from a local base, with no network. Slow."""

import json
import os
import shutil
from pathlib import Path

import pytest

from helpers import FETCHED, fetched, need, run
from sites import Site

USE = """import example_op, tensorflow as tf
print(tf.Session().run(example_op.instruction_set()).decode())"""


@pytest.fixture
def site(site):
    need(os.geteuid() == 0 and shutil.which("buildah"), "root and buildah")
    site.share_downloads().write("site.toml", (FETCHED / "site/site.toml").read_text())
    site.env["PATH"] += ":" + os.path.dirname(shutil.which("micromamba"))
    yield site
    shutil.rmtree(site.home)  # it has gigabytes


def write(site, *options):
    site.tfhpc("container", "example-op", "--target", "avx", "--offline", "-o", "image", *options)


class Buildah:
    def __init__(self, site):
        self.site = site
        root = self("from", "scratch")
        self("add", "--quiet", root, fetched("image-base"), "/")
        self("config", "--env", "PATH=/usr/bin:/usr/sbin", root)
        self("commit", "--quiet", "--rm", root, "base")

    def __call__(self, *arguments, before=(), **options):
        store = ["--root", self.site.home / "store", "--runroot", self.site.home / "run"]
        self.last = self.site.run(
            *[*before, "buildah", *store, "--storage-driver", "vfs", *arguments],
            env={"BUILDAH_ISOLATION": "chroot"},
            **options,
        )
        return self.last.stdout.strip()

    def build(self, *options):
        write(self.site, "--base", "localhost/base", *options)
        assert "AVX kernel agrees" in self("build", "--pull-never", "--tag", "op", "image")
        config = json.loads(self("inspect", "--type", "image", "op"))["OCIv1"]["config"]
        return self("from", "--pull-never", "op"), config["Entrypoint"]


@pytest.fixture
def one_cpu():
    """The start of a command that runs under a real quota, as `docker run --cpus 1` sets it."""
    name = f"tfhpc-test-{os.getpid()}"
    is_first_version = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    group = Path("/sys/fs/cgroup", "cpu" if is_first_version else "", name)
    need(os.access(group.parent, os.W_OK) and len(os.sched_getaffinity(0)) > 1, "cgroups, 2 CPUs")
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if is_first_version else "cpu.max")).write_text("100000")
        yield ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
    finally:
        group.rmdir()


def test_buildah_compiles_an_image_that_obeys_a_quota_and_refuses_an_old_cpu(site, qemu, one_cpu):
    buildah = Buildah(site)
    container, entry = buildah.build()
    assert buildah("run", container, *entry, "python", "-c", USE) == "AVX"
    buildah("run", container, "sh", "-c", "! [ -e /build ] && ! command -v gcc")

    cgroups = "--volume=/sys/fs/cgroup:/sys/fs/cgroup:ro"  # which Docker mounts unasked
    shown = json.loads(buildah("run", cgroups, container, *entry, "--print", before=one_cpu))
    assert shown["cpus"] == 1 and "cgroup" in shown["source"]

    old = ["/qemu", "-cpu", "Nehalem"]
    buildah("run", f"--volume={qemu}:/qemu:ro", container, *old, *entry, "python", status=125)
    assert "example-op/1.0-avx cannot run on" in buildah.last.stderr
    assert "it lacks AVX" in buildah.last.stderr


def test_buildah_takes_the_sites_own_wheel(site):
    site.tfhpc("build", "example-op", "--target", "avx")
    buildah = Buildah(site)
    container, entry = buildah.build("--wheel")
    assert buildah("run", container, *entry, "python", "-c", USE) == "AVX"


def test_apptainer_compiles_and_runs_the_image_as_an_ordinary_user(site):
    run("cp", "-a", fetched("image-base"), site.home / "base")
    run("find", site.home / "base", "-type", "c", "-delete")
    run("cp", "-a", fetched("apptainer"), site.home / "apptainer")
    write(site, "--format", "apptainer", "--base", "./base")
    run("chown", "-hR", "nobody:nogroup", site.home)
    user = Site(site.home).owned_by("nobody")
    user.env.update(PATH=f"{site.home}/apptainer/bin:/usr/bin:/bin", TMPDIR=str(site.home))
    built = user.run("env", "-C", "image", "apptainer", "build", "image.sif", "Apptainer.def")
    assert "AVX kernel agrees" in built.stdout
    done = user.run("apptainer", "run", "--unsquash", "image/image.sif", "python", "-c", USE)
    assert done.stdout == "AVX\n"
