"""Stand-ins for machines that this one is not: with fake GPUs, an old system or other rules."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from helpers import BUILD, ROOT, STATE, need, open_to_all, run
from wheels import compile_library

UNSHARE_MOUNTS = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
SETS = 'cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"'
TOPOLOGY = f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" {SETS} allowed_cpuset="0x1" allowed_nodeset="0x1">
<object type="NUMANode" os_index="0" {SETS}/>
<object type="PU" os_index="0" {SETS}/>
%s</object>
</topology>
"""
DEVICE = """<object type="PCIDev" pci_busid="0000:%02x:00.0" pci_type="0302 [%s] [0000:0000] a1"/>
"""


def fake_gpus(directory, bus=(), driver=None, **variables):
    """The environment of a machine with these PCI devices, and a fake driver that shows those."""
    directory.mkdir(exist_ok=True)
    xml = directory / "bus.xml"
    xml.write_text(TOPOLOGY % "".join(DEVICE % pair for pair in enumerate(bus)))
    env = {"HWLOC_XMLFILE": str(xml), **variables}
    if driver is not None:
        source = (Path(__file__).parent / "fake_nvml.c").read_text()
        compile_library(directory / "libnvidia-ml.so.1", source)
        env.update(LD_LIBRARY_PATH=str(directory), FAKE_GPUS="".join(g + ";" for g in driver))
    return env


@contextmanager
def gpus_on(node, env):
    """Gives the jobs on a node of the private cluster what `fake_gpus` returned."""
    (STATE / node / "exports").write_text("".join(f"export {k}={v}\n" for k, v in env.items()))
    try:
        yield
    finally:
        (STATE / node / "exports").unlink()


@contextmanager
def updated(node, without, system=None):
    """A node of the private cluster after an update that empties one of the system's libraries,
    and perhaps renames its system. Each node has its own mounts, which a job of root's changes."""
    need(os.geteuid() == 0, "root, to mount on a node")
    files = {Path("/usr/lib/x86_64-linux-gnu", without).resolve(): ""}
    if system:
        files[Path("/etc/os-release").resolve()] = f'PRETTY_NAME="{system}"\n'
    for path, text in files.items():
        (STATE / node / path.name).write_text(text)
        run("srun", "-w", node, "mount", "--bind", STATE / node / path.name, path)
    try:
        yield
    finally:
        run("srun", "-w", node, "umount", *files)


@contextmanager
def reconfigured(line):
    """The private cluster, with one more line in slurm.conf."""
    file = STATE / "slurm.conf"
    before = file.read_text()
    file.write_text(before + line + "\n")
    run("scontrol", "reconfigure")
    try:
        yield
    finally:
        file.write_text(before)
        run("scontrol", "reconfigure")


def slurm_commands(directory):
    """Copies Slurm's commands to where other accounts can run them, since the cache is root's."""
    directory.mkdir(exist_ok=True)
    for name in ("sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"):
        shutil.copy(shutil.which(name), directory)
    open_to_all(directory)
    return directory


def with_no_controller(directory):
    """The environment of a host whose slurm.conf names a port on which nothing listens."""
    file = directory / "slurm.conf"
    file.write_text((STATE / "slurm.conf").read_text() + "SlurmctldPort=6999\n")
    return {"SLURM_CONF": str(file)}


def add_fake_gpu_build(site):
    """Publishes the first build again for V100s, since nothing here could prove a real one."""
    index = json.loads((site.root / "index.json").read_text())
    gpu = json.loads(json.dumps(index["builds"][0]))
    gpu["target"] += "-sm70"
    gpu["requires"].update(cubin=["7.0"], needs_driver=True)
    site.write("index.json", json.dumps({**index, "builds": index["builds"] + [gpu]}))
    return site


def in_old_root(sysroot, home):
    """The start of a command that runs where there is only that glibc, tfhpc and `home`."""
    root = home / "root"
    shutil.copytree(
        sysroot / "lib64",
        root / "lib64",
        symlinks=True,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("*.a", "gconv", "locale"),
    )
    enter = """for path in /proc /sys /dev "$1" "$2" "$3"; do
        mkdir -p "$0$path" && mount --rbind "$path" "$0$path" || exit
    done; shift 3; exec /usr/sbin/chroot "$0" "$@" """
    return [*UNSHARE_MOUNTS, "sh", "-c", enter, root, ROOT, BUILD, home]


def in_mount_namespace(script, *arguments):
    """The start of a command that runs after this shell code, with mounts of its own."""
    script += f'\nshift {len(arguments)}; exec "$@"'
    return [*UNSHARE_MOUNTS, "sh", "-ec", script, "sh", *arguments]


def without(*directories):
    hide = (
        f'! [ -d "${n + 1}" ] || mount -t tmpfs none "${n + 1}"' for n in range(len(directories))
    )
    return in_mount_namespace("; ".join(hide), *directories)
