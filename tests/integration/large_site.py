"""A site of hundreds of builds, made in seconds. Benchmarks use it too, so it needs no pytest."""

import copy
import json
import shutil
from pathlib import Path

LEVELS = ("sse2", "sse4", "avx")


def copy_attempt(root, first, build):
    original, copied = (
        "builds/{package}/{version}-{target}/1".format(**one) for one in (first, build)
    )
    if build.get("directory"):
        build["directory"] = build["directory"].replace(original, copied)
    shutil.copytree(Path(root, original), Path(root, copied), symlinks=True)
    record = Path(root, copied, "build.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), **build}))
    # What the proof saw of the base was under the first build's path.
    proved = record.with_name("proved.json")
    proved.write_text(json.dumps({**json.loads(proved.read_text()), "base": None}))


def grow(root, count):
    """Fills the site's index up to `count` builds, with fake versions of its first build.

    Each version has three levels. Each build has a base of its own, which is a link to the real
    one, and a copy of the first one's attempt. Run `tfhpc modules` afterwards, to publish them.
    """
    file = Path(root, "index.json")
    index = json.loads(file.read_text())
    first = index["builds"][0]
    links = Path(f"{root}-bases")
    links.mkdir(exist_ok=True)
    for number in range(len(index["builds"]), count):
        build = copy.deepcopy(first)
        build["version"] += f".{(number - 1) // len(LEVELS) + 1}"
        build["level"] = build["target"] = LEVELS[(number - 1) % len(LEVELS)]
        prefix = links / "{package}-{version}-{target}".format(**build)
        prefix.symlink_to(first["base"]["prefix"])
        for key in ("prefix", "python", "site_packages"):
            build["base"][key] = build["base"][key].replace(first["base"]["prefix"], str(prefix), 1)
        copy_attempt(root, first, build)
        index["builds"].append(build)
    file.write_text(json.dumps(index))
