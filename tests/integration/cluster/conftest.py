import os

import pytest

from helpers import need
from sites import Site


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """A site that knows the cluster. Only n4 compiles, since the others are emulated."""
    site = Site(tmp_path_factory.mktemp("home")).share_downloads()
    site.write("site.toml", '[build]\nnodes = "n4"\n')
    site.tfhpc("survey", "--cluster")
    return site


@pytest.fixture(scope="session", autouse=True)
def private_cluster():
    # These tests drain nodes and cancel jobs, so no other cluster will do.
    need(os.environ.get("SLURM_CONF") == "/var/spool/testbed/slurm.conf", "tests/testbed/cluster")
