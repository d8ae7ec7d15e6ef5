"""`import tensorflow` (2.19) under a module, without its bundle and with it."""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import ENVS, compare, local_site, medians, once, report

SWITCHES = ["TFHPC_NO_BUNDLE=1", "TFHPC_NO_BUNDLE="]
# The mount is new for each import, as on a node that has not run this build yet. The kernel may
# keep all that it learns, as a Lustre client does, so only first questions cost the millisecond.
MOUNT = """LD_PRELOAD=$1 bindfs --no-allow-other \
    -o kernel_cache,entry_timeout=600,attr_timeout=600,negative_timeout=600 "$0" "$0" &&
    shift && "$@" """


def imports_in(site):
    """The commands, without the bundle and with it."""
    python = next(site.glob("runtime/commands/tensorflow/*/python"))
    clean = ["env", "-i", "-C", site.parent, f"HOME={site.parent}", f"PATH={os.defpath}"]
    return [[*clean, switch, python, "-B", "-c", "import tensorflow"] for switch in SWITCHES]


def named_paths(command, trace):
    """The path of each call that names one. fstat and getcwd do not."""
    strace = "strace --seccomp-bpf -fqq -s 4096 -e trace=%file -e signal=none -o".split()
    once([*strace, trace, *command])
    return re.findall(r'(?m)^\d+ +(?!getcwd)\w+\([^"\n]*"([^"]+)"', trace.read_text())


def count_calls(site):
    without, served = (named_paths(command, site.parent / "trace") for command in imports_in(site))
    loader = re.compile(r"\.so[.\d]*$|/(glibc-hwcaps|tls|haswell|avx512_1|x86_64|_solib_\w+)(/|$)")
    left = sum(bool(loader.search(path)) for path in served)
    report(
        f"calls that name a path, {site.name}, without / with",
        len(without) / len(served),
        f"{len(without)}, {len(served)}, of which {left} for shared libraries",
        at_least=5,
    )


def time_on_a_slow_mount(site):
    if not (shutil.which("bindfs") and os.access("/dev/fuse", os.W_OK)):
        return print("The slow mount is left out, since it needs bindfs and /dev/fuse")
    delay = site.parent / "slow_replies.so"
    source = Path(__file__).with_name("slow_replies.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", delay], check=True)
    private = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
    mount = [*private, "sh", "-c", MOUNT, site, delay]
    rounds = [[once([*mount, *command]) for command in imports_in(site)] for _ in range(3)]
    times = map(statistics.median, zip(*rounds))
    compare("time at 1 ms an operation, without / with", *times, at_least=1.5)


def time_on_the_local_disk(site):
    without, served = medians(imports_in(site), 7)
    compare("time on the local disk, with / without", served, without, at_most=1.0)


def make_site(site, *command):
    site.mkdir()
    local_site(site)(*command)
    return site


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        installed = make_site(Path(home, "installed"), "install", "tensorflow/2.19")
        count_calls(installed)
        count_calls(make_site(Path(home, "imported"), "import", ENVS / "tensorflow-2.19"))
        time_on_a_slow_mount(installed)
        time_on_the_local_disk(installed)
