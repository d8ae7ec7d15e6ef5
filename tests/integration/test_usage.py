"""The records of who last used each build, with real accounts."""

import json
import os
import shutil
import time
from datetime import datetime

import pytest

from admins import GROUP, hand_to, people
from helpers import run
from sites import Site

BUILD = "thing/1.0-sse2"
USE = "ml thing; python -c 'import thing; print(thing.MARCH)'"
HOUR = 3600


@pytest.fixture(scope="module")
def pristine(tmp_path_factory, installed, base):
    top = tmp_path_factory.mktemp("usage")
    first, second, user = people(top, installed)
    other = Site(top / "games", prefix=installed).owned_by("games")
    other.root, other.env["TFHPC_SITE"] = user.root, str(user.root)
    first.write("site.toml", "usage.record = true")
    hand_to(first, first.root)
    first.import_kernel(base, "x86-64")
    run("cp", "-a", top, top.with_name("usage-copy"))
    return top, (first, second, user, other)


@pytest.fixture
def everyone(pristine):
    """The site's owner, another member of GROUP, and the users nobody and games."""
    top, persons = pristine
    shutil.rmtree(top)
    run("cp", "-a", top.with_name("usage-copy"), top)
    return persons


def uses(admin):
    """The seconds since each user's last use, the latest first."""
    (build,) = admin.json("status")["builds"]
    return build["uses"] and {
        one["user"]: time.time() - datetime.strptime(one["time"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
        for one in build["uses"]
    }


def records(site):
    return sorted((site.root / ".usage").iterdir())


def set_age(record, seconds):
    os.utime(record, (time.time() - seconds,) * 2, follow_symlinks=False)


def use(person, *before, **env):
    done = person.run(*before, "tfhpc-run", "--module", "thing", "echo", "ran", env=env)
    assert (done.stdout, done.stderr) == ("ran\n", "")


def mounted(person, mount, *arguments):
    """What the person's Python prints, once root has mounted something for them alone."""
    become = "setpriv --reuid={user} --regid={group} --clear-groups".format(**person.identity)
    script = f"{mount} && exec {become} tfhpc-run --module thing python -c 'import thing; print(1)'"
    done = run("unshare", "--mount", "sh", "-c", script, "sh", *arguments, env=person.env, cwd="/")
    return done.stdout + done.stderr


def test_the_admin_learns_who_used_a_build_last(everyone):
    admin, _, user, other = everyone
    assert uses(admin) == []
    user.shell(USE)
    (record,) = records(admin)
    set_age(record, HOUR)
    other.shell(USE)
    seen = uses(admin)
    assert [*seen] == ["games", "nobody"] and seen["games"] < HOUR <= seen["nobody"]
    set_age(*set(records(admin)) - {record}, HOUR)
    user.shell(USE)
    assert [*uses(admin)] == ["nobody", "games"] and len(records(admin)) == 2
    assert " by nobody" in admin.tfhpc("status").stdout


def test_a_python_that_is_started_by_its_path_counts(everyone, base):
    admin, _, user, _ = everyone
    user.shell(f"ml thing; {base}/bin/python -c pass")
    assert [*uses(admin)] == ["nobody"]


def test_proofs_and_checks_are_no_use(everyone, python27):
    admin = everyone[0]
    admin.shell(
        "ml thing; tfhpc survey; tfhpc prove; tfhpc doctor || true; tfhpc which || true\n"
        "tfhpc run --print; tfhpc jobgen true; TFHPC_NO_RECORD=1 python -c pass"
    )
    Site(admin.home.parent).shell(f"ml thing; {python27}/bin/python -c pass")
    assert uses(admin) == []


def test_tasks_that_start_at_once_make_one_record_and_then_only_read_it(everyone):
    admin, _, user, _ = everyone
    done = user.run("sh", "-c", "seq 200 | xargs -P 200 -n 1 tfhpc-run --module thing true")
    assert done.stderr == ""
    (record,) = records(admin)
    set_age(record, 5)
    before = record.lstat().st_ctime_ns
    use(user)
    assert record.lstat().st_ctime_ns == before


def test_a_user_can_neither_read_nor_change_anothers_record(everyone):
    admin, _, user, other = everyone
    other.identity["extra_groups"] = [admin.identity["group"]]  # as where all are in `users`
    use(user)
    (record,) = records(admin)
    key = record.name.partition("@")[0]
    assert uses(other) is None
    # The name cannot be learnt, and even one who is told it cannot remove the record.
    assert key not in other.run("find", admin.root.parent, "-ls", status=None).stdout
    for command in (["rm", "-f"], ["touch", "-hd", "2001-01-01"], ["ln", "-sfn", "x"]):
        other.run(*command, record, status=1)
    other.identity["extra_groups"] = []
    assert [*uses(admin)] == ["nobody"]


def test_what_else_is_put_there_forges_nothing_and_is_cleared(everyone):
    admin, _, user, other = everyone
    use(user)
    (record,) = records(admin)
    record.unlink()
    # A file and a link of the admin's, in a directory from which the other user can move them.
    admin.run("sh", "-c", "mkdir -m 777 open; touch open/file; ln -s thing/1.0-sse2 open/link")
    other.run(
        "sh",
        "-ec",
        f"""cd $TFHPC_SITE/.usage; touch {record.name}
        mv {admin.home}/open/file a@thing@1.0-sse2; mv {admin.home}/open/link b@thing@1.0-sse2
        truncate -s 1T huge; mkfifo pipe; ln -s loop loop; ln -s {admin.root}/site.toml link
        mkdir -m 0 closed; ln -s tfhpc-use:{BUILD} own; touch -h -d 2100-01-01 own""",
    )
    use(user)
    seen = uses(admin)
    assert sorted(seen) == ["games", "nobody"] and seen["games"] >= 0
    admin.tfhpc("modules")
    assert len(records(admin)) == 3 and sorted(uses(admin)) == ["games", "nobody"]
    assert (admin.root / "site.toml").exists()
    assert {one["id"] for one in admin.findings("--no-jobs")} <= {"not-surveyed"}


def test_a_read_only_or_full_site_costs_a_job_nothing(everyone):
    admin, _, user, _ = everyone
    assert mounted(user, 'mount --bind -o ro "$1" "$1"', admin.root) == "1\n"
    full = 'mount -t tmpfs -o nr_inodes=1,mode=1733 none "$1" && ! touch "$1/x" 2>&-'
    assert mounted(user, full, admin.root / ".usage") == "1\n"
    assert uses(admin) == []


def test_a_user_without_a_home_is_recorded_once(everyone):
    admin, _, user, _ = everyone
    place = f"/tmp/.tfhpc-usage-{user.identity['user']}"
    try:
        for _ in range(2):
            use(user, HOME="/nonexistent")
    finally:
        shutil.rmtree(place, ignore_errors=True)
    assert [*uses(admin)] == ["nobody"] and len(records(admin)) == 1


def test_root_with_a_users_home_leaves_nothing_in_it(everyone):
    admin, _, user, _ = everyone
    try:
        run("tfhpc-run", "--module", "thing", "true", env=user.env)
    finally:
        shutil.rmtree("/tmp/.tfhpc-usage-0", ignore_errors=True)
    assert [*uses(admin)] == ["root"] and not (user.home / ".local").exists()


def test_each_admin_of_a_group_reads_them_and_can_turn_them_off(everyone):
    first, second, user, other = everyone
    use(user)
    assert uses(second) is None
    first.write("site.toml", f'admins = "{GROUP}"\nusage.record = true')
    first.tfhpc("init")
    use(other)
    assert sorted(uses(second)) == ["games", "nobody"] and uses(user) is None
    assert second.tfhpc("modules").stderr.count("warning") == 0

    first.write("site.toml", f'admins = "{GROUP}"')
    assert "Its owner, user 1, must run" in second.tfhpc("modules").stderr
    use(second)
    first.tfhpc("modules")
    assert len(records(first)) == 2 and uses(first) is None
    assert user.run("find", user.root, "-writable", status=None).stdout == ""


def test_records_go_where_the_nodes_can_write(everyone):
    admin, _, user, other = everyone
    use(user)
    work = json.dumps(str(admin.home / "work"))
    admin.write("site.toml", f'scheduler = "slurm"\nslurm.work = {work}\nusage.record = true')
    admin.tfhpc("modules")
    assert mounted(other, 'mount --bind -o ro "$1" "$1"', admin.root) == "1\n"
    assert sorted(uses(admin)) == ["games", "nobody"]
