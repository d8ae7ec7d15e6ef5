"""What the tests of generated job scripts share."""

import json
import random
import shutil

from helpers import need, run

# Tells what a task was given, in a file of its own.
SHOW = """import json, os, sys, tempfile, thing
seen = dict(os.environ, arguments=sys.argv, march=thing.MARCH, prefix=sys.prefix)
json.dump(seen, open(tempfile.mkstemp(".seen", dir=".")[1], "w"))
"""
PIECES = [*" \t'\"\\#%$`;&|*?[]{}~!=,é漢-", "$(touch pwned)", "%j", "${HOME}", "{{cpus}}", "word"]


def write_job(site, *arguments, **options):
    """Writes job.sh, which shellcheck must pass, and returns its text."""
    (site.home / "show.py").write_text(SHOW)
    for old in site.home.glob("*.seen"):
        old.unlink()
    site.tfhpc("jobgen", "-o", "job.sh", *arguments, **options)
    need(shutil.which("shellcheck"), "shellcheck")
    run("shellcheck", site.home / "job.sh")
    return (site.home / "job.sh").read_text()


def seen(site):
    return [json.loads(file.read_text()) for file in site.home.glob("*.seen")]


def workers_of(tasks):
    """The addresses of a cluster on which all tasks agree, and the tasks in its order."""
    configs = [json.loads(task["TF_CONFIG"]) for task in tasks]
    workers = configs[0]["cluster"]["worker"]
    assert all(config["cluster"] == {"worker": workers} for config in configs)
    by_index = {config["task"]["index"]: task for config, task in zip(configs, tasks)}
    assert sorted(by_index) == list(range(len(set(workers)))) and len(workers) == len(tasks)
    return workers, [by_index[i] for i in range(len(tasks))]


def awkward_words(seed, count, more=()):
    chance = random.Random(seed)
    return ["".join(chance.choices([*PIECES, *more], k=chance.randint(1, 6))) for _ in range(count)]
