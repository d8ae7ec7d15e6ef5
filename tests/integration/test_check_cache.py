"""What `check` keeps between runs makes it quicker, and never changes what it says."""

import os
import shutil
import time
import zlib

import pytest

from helpers import BUILD, SSE4, need, open_to_all, run
from sites import Site
from wheels import KERNEL, compile_library, make_wheel


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """The bytes of two libraries of one size. Only the second needs AVX."""
    top = tmp_path_factory.mktemp("kernels")
    pair = [
        compile_library(top / march, KERNEL, "-march=" + march).read_bytes()
        for march in ("nehalem", "sandybridge")
    ]
    assert len(pair[0]) == len(pair[1])
    return pair


@pytest.fixture
def old(site, kernels):
    site.add_node("Nehalem", SSE4, glibc="99")
    (site.home / "avx.so").write_bytes(kernels[1])
    return site


def kept(site):
    return site.home / ".cache/tfhpc/findings"


def said(site, path="avx.so", **options):
    done = site.tfhpc("check", "--json", path, status=None, **options)
    assert done.returncode in (0, 1) and done.stderr == "", done.stderr
    return done.stdout


def rewrite(path, change):
    """Edits the cache as only its owner could, with a checksum to match."""
    heading, body = path.read_bytes().split(b"\n", 1)
    body = change(body)
    path.write_bytes(heading[:-8] + b"%08x\n" % zlib.crc32(body) + body)


def mark(site):
    """Puts a word in the kept evidence, so that an answer shows whether it came from there."""
    rewrite(kept(site), lambda body: body.replace(b"nothing in the file", b"REMEMBERED"))


def test_a_file_is_known_by_its_content_and_not_by_its_name(old, kernels):
    first = said(old)
    assert said(old) == first
    mark(old)
    (old.home / "elsewhere").mkdir()
    (old.home / "elsewhere/copy.so").write_bytes(kernels[1])
    assert "REMEMBERED" in said(old) and "REMEMBERED" in said(old, "elsewhere")


def test_a_wheels_members_are_known_in_another_wheel(old, kernels):
    said(old, make_wheel(old.home / "a.whl", {"thing/kernel.so": kernels[1]}))
    mark(old)
    again = make_wheel(old.home / "b.whl", {"more.py": "", "thing/kernel.so": kernels[1]})
    assert "REMEMBERED" in said(old, again)
    assert '"fails"' not in said(old, make_wheel(again, {"thing/kernel.so": kernels[0]}))


@pytest.mark.parametrize("age", [0, 0.2])
def test_a_change_that_keeps_the_size_the_inode_and_the_mtime_is_seen(old, kernels, age):
    library = old.home / "avx.so"
    before = library.stat()
    for content in kernels * 2:
        with library.open("r+b") as file:
            file.write(content)
        os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
        time.sleep(age)  # only then is its digest kept
        assert ('"fails"' in said(old)) == (content == kernels[1])


def test_a_change_to_one_file_revises_the_verdict_on_another(old, kernels):
    """The library's AVX counts only while the extension calls it."""
    package = old.home / "thing"
    package.mkdir()
    (package / "libkernel.so").write_bytes(kernels[1])
    link = ["-Wl,--no-as-needed", f"-L{package}", "-lkernel", "-Wl,-rpath,$ORIGIN"]
    for body, fails in [("0", False), ("multiply_add()", True), ("0", False)]:
        source = f"float multiply_add(); float use() {{ return {body}; }}"
        compile_library(package / "use.so", source, *link)
        assert ('"fails"' in said(old, package)) == fails


def test_a_change_to_a_large_python_source_is_seen(old):
    package = old.home / "thing"
    package.mkdir()
    compile_library(package / "_main.so")
    (package / "_extra.so").write_text("")
    for text, fails in [("_main,_extra", True), ("_main#_extra", False)] * 2:
        (package / "__init__.py").write_text(f"from . import {text}\n" + "x = 1\n" * 5000)
        assert ('"fails"' in said(old, package)) == fails


def test_another_tfhpc_reads_afresh(old):
    first = said(old)
    mark(old)
    for name in ("bin", "libexec"):
        shutil.copytree(BUILD / name, old.home / "other" / name)
    (old.home / "other/share").symlink_to(BUILD / "share")
    old.program = old.home / "other/bin/tfhpc"
    assert "REMEMBERED" in said(old)
    with (old.home / "other/libexec/tfhpc/tfhpc-full").open("ab") as program:
        program.write(b"\0")
    assert said(old) == first


def test_damage_is_harmless_and_is_mended(old):
    first = said(old)
    mark(old)
    whole = kept(old).read_bytes()
    for damaged in (b"", whole[:-1], whole[:30], whole.replace(b'"avx"', b'"sha"'), b"\0" * 9**8):
        kept(old).write_bytes(damaged)
        assert said(old) == first
        assert b"nothing in the file" in kept(old).read_bytes()
    for make in (os.mkfifo, os.mkdir):
        kept(old).unlink()
        make(kept(old), 0o600)
        assert said(old) == first


def test_a_cache_that_others_could_read_or_write_is_not_believed(old):
    first = said(old)
    assert kept(old).stat().st_mode & 0o777 == 0o600
    for mode in (0o620, 0o604):
        mark(old)
        kept(old).chmod(mode)
        assert said(old) == first
    mark(old)
    kept(old).symlink_to(kept(old).rename(old.home / "linked"))
    assert said(old) == first and b"REMEMBERED" in (old.home / "linked").read_bytes()


def test_one_users_cache_and_files_tell_nothing_to_another(tmp_path, installed, kernels):
    open_to_all(tmp_path)
    user = Site(tmp_path / "home", prefix=installed).owned_by("games")
    (user.home / "avx.so").write_bytes(kernels[1])
    admin = Site(user.home, prefix=installed)  # as under a sudo that keeps HOME
    first = said(admin)
    assert not (user.home / ".cache").exists()
    said(user)
    mark(user)
    assert "REMEMBERED" in said(user)  # which adds the file's digest, once that is old enough
    before = kept(user).read_bytes()
    assert said(admin) == first and kept(user).read_bytes() == before

    # The owner of a file could change it while it is read, so it does not speak for another's.
    os.chown(user.home / "avx.so", user.identity["user"], -1)
    assert said(user) == first


def test_a_missing_or_closed_home_is_harmless(old):
    first = said(old, env={"XDG_CACHE_HOME": str(old.home / "named")})
    assert (old.home / "named/tfhpc/findings").exists()
    for home in ("", "relative", str(old.home / "gone"), "/dev/null"):
        assert said(old, env={"HOME": home, "XDG_CACHE_HOME": "relative"}) == first
    assert not any((old.home / name).exists() for name in ("gone", "relative", ".cache"))
    check = f"{old.program} check --json avx.so"
    assert old.run("sh", "-c", f"ulimit -f 0; {check}", status=1).stdout == first

    said(old)
    mark(old)
    need(run("unshare", "-rm", "true", status=None).returncode == 0, "user namespaces")
    closed = f"mount -o bind,ro .cache .cache && {check}"
    assert "REMEMBERED" in old.run("unshare", "-rm", "sh", "-c", closed, status=1).stdout


def test_the_oldest_answers_make_room(old, kernels):
    limit = 8 * 2**20
    said(old)
    mark(old)
    count = (limit - kept(old).stat().st_size) // 36
    rewrite(kept(old), lambda body: body + b"".join(b"%032x 00\n" % i for i in range(count)))
    (old.home / "new.so").write_bytes(kernels[0])
    said(old, "new.so")
    after = kept(old).read_bytes()
    assert limit - 100 < len(after) <= limit
    assert b"%032x 00\n" % 0 in after and b"%032x 00\n" % (count - 1) not in after
    assert "REMEMBERED" in said(old)
    assert os.listdir(kept(old).parent) == ["findings"]
