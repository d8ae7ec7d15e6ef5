"""How `doctor --no-jobs` grows with the number of builds."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import TFHPC, compare, local_site, medians

sys.path.insert(0, str(Path(__file__).parents[1] / "integration"))
from large_site import grow  # noqa: E402
from wheels import kernel_wheel  # noqa: E402

LMOD = "/usr/share/lmod/lmod/libexec/lmod"

with tempfile.TemporaryDirectory() as directory:
    os.chmod(directory, 0o755)
    home = Path(directory)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "base"], check=True)
    (home / "proof.py").write_text("import thing\n")
    wheel = kernel_wheel(home, "x86-64")
    commands = []
    for builds in (30, 300):
        root = home / f"site-{builds}"
        root.mkdir()
        tfhpc = local_site(root)
        tfhpc("import", wheel, "--base", home / "base", "--proof", home / "proof.py")
        grow(root, builds)
        tfhpc("modules")
        commands.append([TFHPC, "--site", root, "doctor", "--no-jobs"])
    env = {"PATH": os.defpath, "MODULEPATH": f"{root}/modulefiles", "LMOD_IGNORE_CACHE": "1"}
    commands.append([LMOD, "bash", "load", "thing/1.0"])
    small, large, load = medians(commands, 5, env)
    compare("doctor --no-jobs, with 300 builds / with 30", large, small, at_most=10)
    compare("the same with 300 builds / one module load there", large, load)
