"""Writes [[serve]] tables, and checks what `tfhpc apply` makes of them."""

import json


def declare(site, *tables, start=""):
    """Replaces site.toml. Each table is a dict, and `start` the settings before them."""
    text = start + "\n"
    for table in tables:
        text += "[[serve]]\n" + "".join(f"{key} = {json.dumps(table[key])}\n" for key in table)
    site.write("site.toml", text)


def actions(answer):
    return [f"{one['action']} {one['module'] or ''}".strip() for one in answer["changes"]]


def snapshot(site):
    """When each file and folder was last written, but for those within environments."""
    paths = [site.root, *site.root.glob("*"), *site.root.glob("bases/*")]
    for folder in set(site.root.glob("*/")) - {site.root / "bases"}:
        paths += folder.rglob("*")
    return {path: path.lstat().st_mtime_ns for path in paths}


def assert_settled(site, *options):
    """A further run writes nothing, and says so. It finds no micromamba and no compiler."""
    before = snapshot(site)
    done = site.tfhpc("apply", *options, env={"PATH": "/nowhere"})
    assert done.stdout.startswith("Nothing to change: the site serves"), done.stdout
    assert snapshot(site) == before
