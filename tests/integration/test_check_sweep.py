"""`check` against its peers, and against what real TensorFlows do on emulated CPUs."""

import os
import random
import re
import zipfile

import pytest

from helpers import AVX, AVX2, SSE4, fetched, run
from wheels import compile_library, make_wheel

CPUS = {
    "core2duo": "sse sse2 pni ssse3 cx16 lahf_lm",
    "Nehalem": SSE4,
    "SandyBridge": AVX,
    "Haswell": AVX2,
}
MATMUL = """import tensorflow as tf
product = tf.matmul(tf.ones((64, 64)), tf.ones((64, 64)))
assert (tf.Session().run(product) if hasattr(tf, "Session") else product)[0, 0] == 64"""


@pytest.mark.parametrize("version", ["1.1", "1.9", "1.10", "1.14", "2.19", "2.19-v1"])
def test_a_tensorflow_runs_on_the_oldest_cpu_named_and_dies_on_the_one_before(site, qemu, version):
    prefix = fetched("tensorflow-" + version)
    for name, features in CPUS.items():
        site.add_node(name, features)
    verdicts = {n["node"]: n["verdict"] for n in site.json("check", prefix, status=None)["nodes"]}
    assert set(verdicts.values()) <= {"runs", "fails"}
    oldest = [verdicts[name] for name in CPUS].index("runs")
    for name in list(CPUS)[: oldest + 1][-2:]:
        python = [qemu, "-cpu", name, prefix / "bin/python"]
        done = site.run("prlimit", "--core=0", *python, "-c", MATMUL, status=None)
        assert (done.returncode == 0) == (verdicts[name] == "runs"), (name, done.stderr)


def test_tensorflow_is_read_in_a_gigabyte_and_a_lower_limit_is_named(site):
    site.add_node("Nehalem", SSE4)

    def check(mebibytes, path):
        limit = ["prlimit", f"--as={mebibytes << 20}"]
        forgetful = {"XDG_CACHE_HOME": "/dev/null"}
        return site.run(*limit, site.program, "check", path, status=None, env=forgetful)

    prefix = fetched("tensorflow-2.19")
    free = site.tfhpc("check", prefix, status=None)
    limited = check(950, prefix)
    assert (limited.returncode, limited.stdout) == (free.returncode, free.stdout), limited.stderr
    for mebibytes in (80, 120, 200, 300):
        done = check(mebibytes, prefix)
        assert done.returncode == 2 and f"limited to {mebibytes} MiB" in done.stderr
    library = next(prefix.glob("lib/*/site-packages/tensorflow/libtensorflow_cc.so.2"))
    wheel = make_wheel(site.home / "large.whl", {})
    with zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(library, "thing/" + library.name)
    assert "TensorFlow's feature guard" in check(950, wheel).stdout


def test_stock_numba_and_pyarrow_run_without_their_optional_libraries(site, qemu):
    prefix = fetched("numba")
    site.add_node("Nehalem", SSE4)
    assert "which is not found" in str(site.json("check", prefix)["requires"]["notes"])
    work = """import numba, numpy, pyarrow.compute
assert numba.njit(lambda x: x.sum())(numpy.ones(9)) == pyarrow.compute.sum([4, 5]).as_py()"""
    site.run("prlimit", "--core=0", qemu, "-cpu", "Nehalem", prefix / "bin/python", "-c", work)


def test_glibc_is_what_auditwheel_finds(site, stock_tensorflow):
    library = next(stock_tensorflow.glob("lib/*/site-packages/tensorflow/libtensorflow_fr*.so"))
    newer = "#include <sys/random.h>\nlong f(void* p) { return getrandom(p, 1, 0); }"
    for file in (library, compile_library(site.home / "new.so", newer)):
        wheel = make_wheel(
            site.home / "thing-1.0-py3-none-linux_x86_64.whl", {}, tag="py3-none-linux_x86_64"
        )
        with zipfile.ZipFile(wheel) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        members["thing/lib.so"] = file.read_bytes()
        members["thing-1.0.dist-info/RECORD"] = "".join(name + ",,\n" for name in members)
        with zipfile.ZipFile(wheel, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        shown = site.run(fetched("auditwheel") / "bin/auditwheel", "show", wheel).stdout
        theirs = max(re.findall(r"GLIBC_([\d.]+)", shown), key=lambda v: [*map(int, v.split("."))])
        assert site.json("check", wheel, status=None)["requires"]["glibc"] == theirs


def gpu_library(site, *codes):
    (site.home / "k.cu").write_text("__global__ void twice(float* x) { *x *= 2; }")
    cuda = fetched("cuda-12.9")
    options = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    env = {"PATH": f"{cuda}/bin:{cuda}/nvvm/bin:{os.defpath}"}
    site.run(cuda / "bin/nvcc", "-fatbin", *options, "k.cu", env=env)
    embed = f'.section .nv_fatbin,\\"a\\"\\n.balign 8\\n.incbin \\"{site.home}/k.fatbin\\"'
    return compile_library(site.home / "k.so", f'__asm__("{embed}");')


@pytest.mark.parametrize(
    "codes, verdicts",
    [
        ("sm_60", "fails runs runs fails fails"),
        ("sm_61 sm_80", "fails fails runs runs fails"),
        ("sm_80 compute_80", "fails fails fails runs jit"),
    ],
)
def test_each_gpu_gets_a_cubin_a_compilation_or_nothing(site, codes, verdicts):
    for capability in ("3.5", "6.0", "6.1", "8.6", "9.0"):
        site.add_node("gpu" + capability.replace(".", ""), AVX2, gpus=[capability])
    nodes = site.json("check", gpu_library(site, *codes.split()), status=None)["nodes"]
    assert [node["verdict"] for node in nodes] == verdicts.split()
    assert ("sm_90" in str(nodes[-1]["remedies"])) or "9.0" in str(nodes[-1]["remedies"])


@pytest.mark.parametrize("name", ["libcurand.so.9.2", "libnppist.so.9.2", "libcufft.so.9.2"])
def test_fat_binaries_hold_what_cuobjdump_lists(site, name):
    library = fetched("cuda-9.2") / "lib" / name
    ours = site.json("check", library, status=None)["requires"]
    for kind, option in (("cubin", "--list-elf"), ("ptx", "--list-ptx")):
        listed = run(fetched("cuda-12.9") / "bin/cuobjdump", option, library).stdout
        assert {c.replace(".", "") for c in ours[kind]} == set(re.findall(r"sm_(\d+)", listed))


def test_a_damaged_fat_binary_never_crashes_the_check(site):
    whole = gpu_library(site, "sm_60", "compute_60").read_bytes()
    start = whole.index(bytes.fromhex("50ed55ba"))
    chance = random.Random(1)
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(3):
            data[start + chance.randrange(96)] = chance.choice([0, 1, 0x7F, 0xFF])
        (site.home / "damaged").write_bytes(data)
        assert site.tfhpc("check", "damaged", status=None).returncode in (0, 1, 2)
