"""check beside auditwheel and objdump, and explain on a large log."""

import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

from measure import ENVS, TFHPC, compare, medians, once, peak_megabytes, report


def official_wheel(home):
    """conda-forge's TensorFlow 1.10 is the official wheel, unpacked."""
    packages = next((ENVS / "tensorflow-1.10").glob("lib/python3.*/site-packages"))
    files = [path for path in (packages / "tensorflow").rglob("*") if path.is_file()]
    members = {str(p.relative_to(packages)): p.read_bytes() for p in files if p.suffix != ".pyc"}
    info, tag = "tensorflow-1.10.0.dist-info", "cp36-cp36m-manylinux1_x86_64"
    members[f"{info}/METADATA"] = "Metadata-Version: 2.1\nName: tensorflow\nVersion: 1.10.0\n"
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nTag: {tag}\n"
    members[f"{info}/RECORD"] = "".join(name + ",,\n" for name in members)
    wheel = home / f"tensorflow-1.10.0-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return wheel, packages / "tensorflow/python/_pywrap_tensorflow_internal.so"


def peak_heap_megabytes(command):
    """The most anonymous memory seen. Files that it maps do not count."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]))
            time.sleep(0.01)
    return peak * 1024 / 1e6


def write_log(path, megabytes):
    block = (
        b"[1,234 / 9,876] Compiling tensorflow/core/kernels/cwise_op_add_1.cc; 12s local\n" * 12500
    )
    with path.open("wb") as log:
        for _ in range(megabytes):
            log.write(block)
        log.write(b"gcc: internal compiler error: Killed (program cc1plus)\n")
    return path


with tempfile.TemporaryDirectory() as directory:
    home = Path(directory)
    check = [TFHPC, "--site", home / "site", "check"]
    wheel, library = official_wheel(home)
    ours = medians([[*check, wheel], [*check, library]], 9)
    auditwheel = once([ENVS / "auditwheel/bin/auditwheel", "show", wheel])
    compare("auditwheel show / check, TensorFlow 1.10", auditwheel, ours[0], at_least=25)
    objdump = once(["objdump", "-d", library])
    compare("objdump -d / check, its largest library", objdump, ours[1], at_least=20)
    heap = peak_heap_megabytes([*check, ENVS / "tensorflow-2.19"])
    report("heap of check, TensorFlow 2.19's environment, MB", heap, at_most=1000)

    small, large = ([TFHPC, "explain", write_log(home / f"{mb}.log", mb)] for mb in (100, 1000))
    compare("explain, 1 GB / 100 MB", once(large), once(small), at_most=12)
    ratio = peak_megabytes(large) / peak_megabytes(small)
    report("its memory, 1 GB / 100 MB", ratio, at_most=1.1)
