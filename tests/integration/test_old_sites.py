"""Sites that earlier releases wrote must open whole. Never change an archive in old_sites/.

Each holds /srv/tfhpc as the first release of its format left it, but for runtime/'s programs.
"""

import json
from pathlib import Path

import pytest

from helpers import LMOD
from machines import in_mount_namespace
from module_tools import start_of

BUILDS = {
    "broken/1.0-sse4": "failed",
    "thing/1.0-sse2": "published",
    "thing/1.1-sse2": "published",
    "tiny/1.0-sse4": "published",
}

SHOW = "python -c 'import thing, tiny; print(thing.__file__, thing.EDITION)'"
SERVED = "/srv/tfhpc/builds/thing/1.0-sse2/2/lib/thing/__init__.py 1\n"
LOAD = f"set +e; source {LMOD}; ml use /srv/tfhpc/modulefiles; ml thing/1.x tiny"

# What the scripts of the first release's jobgen run, less srun and the passing on of signals.
OLD_JOB = """module --quiet purge
module use /srv/tfhpc/modulefiles
module load thing/1.x || exit
tfhpc-run --independent -- python -c 'import thing; print(thing.__file__, thing.EDITION)'
tfhpc-explain 132
"""


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("old_sites/*.tar.gz")), ids=lambda x: x.name
)
def sh(request, site):
    """Runs a script where /srv/tfhpc is the old site, and returns what it prints."""
    srv = site.home / "srv"
    srv.mkdir()
    site.run("tar", "--no-same-owner", "-xf", request.param, "-C", srv)
    site.env["TFHPC_SITE"] = "/srv/tfhpc"
    mounted = in_mount_namespace('mount --bind "$1" /srv', srv)

    def sh(script):
        done = site.run(*mounted, "bash", "-ec", script)
        assert "warning" not in done.stderr
        return done.stdout

    sh("/usr/bin/python3 -m venv --without-pip /srv/base")
    return sh


def test_an_old_site_opens_serves_and_takes_new_builds(site, sh):
    srv = site.home / "srv"
    stored = {path: path.read_bytes() for path in srv.rglob("*.json")}
    status = json.loads(sh("tfhpc status --json"))["builds"]
    assert {build["build"]: build["state"] for build in status} == BUILDS
    groups = json.loads(sh("tfhpc groups --json"))["groups"]
    assert {group["name"]: group["nodes"] for group in groups} == {"sse4": ["old"], "avx2": ["n1"]}
    assert "on fire" in sh("tfhpc logs broken/1.0-sse4")
    assert "#SBATCH --account=physics" in sh("tfhpc jobgen --module thing true")
    sh("tfhpc export tiny/1.0-sse4 -o wheels")
    assert stored == {path: path.read_bytes() for path in stored}

    # A shell that loaded the old modulefiles goes on, and can unload them.
    after = sh(f"{LOAD}; tfhpc modules >/dev/null; {SHOW}; ml purge; echo $PATH$TFHPC_MODULES")
    assert after == SERVED + site.env["PATH"] + "\n"
    assert sh(f"{LOAD}; {SHOW}") == SERVED
    assert sh(f"{LOAD.replace(f'source {LMOD}', start_of('tcl5'))}; {SHOW}") == SERVED
    sh("tfhpc build tiny --target sse2; tfhpc promote thing/1.1; tfhpc remove broken/1.0-sse4")
    assert "/1.1-sse2/" in sh(f"{LOAD}; {SHOW}")


def test_jobs_that_were_queued_before_the_upgrade_run_after_it(site, sh):
    """They carry the old modules' variables, and their version is removed as they wait."""
    (site.home / "job.sh").write_text(OLD_JOB)
    upgrade = "{ tfhpc modules && tfhpc remove thing/1.0 2>&1; } >/dev/null"
    jobs = f"export SLURM_JOB_ID=7; {SHOW}; tfhpc-run {SHOW}; bash job.sh; true"
    assert sh(f"{LOAD}; {upgrade} || exit; {jobs}").startswith(SERVED * 3)


def test_a_python_that_has_the_old_hook_can_still_import_after_the_upgrade(sh):
    """That hook reads tfhpc_pools.py only as TensorFlow is imported, and calls these."""
    sh("tfhpc modules")
    calls = "limit_cpus('/srv/tfhpc/runtime/libexec/libtfhpc-cpus.so', 1); fill_in_config(None)"
    read = "exec(open('/srv/tfhpc/runtime/python/tfhpc_pools.py').read(), globals())"
    assert sh(f'/srv/base/bin/python -c "{read}; {calls}; print(1)"') == "1\n"
