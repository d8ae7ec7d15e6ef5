"""kill -9 across the commands that change a site, without Slurm."""

import pytest

from kills import survive


@pytest.mark.parametrize("verb", ["survey", "import", "build", "remove"])
def test_a_few_kills_lose_nothing_and_a_rerun_finishes(site, base, verb):
    survive(site, base, verb, 4)


@pytest.mark.parametrize(
    "verb, kills", [("survey", 10), ("import", 70), ("build", 70), ("remove", 50)]
)
def test_200_kills_lose_nothing_and_a_rerun_finishes(site, base, verb, kills):
    survive(site, base, verb, kills)
