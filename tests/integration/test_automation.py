"""tfhpc under cron and Ansible: `changed`, errors as JSON, a bare environment, and the log."""

import getpass
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from admins import GROUP, hand_to, people
from helpers import AVX, ROOT, SSE4, open_to_all, run
from machines import in_mount_namespace
from manual import blocks
from sites import Site
from wheels import kernel_wheel

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4}"
CHANGERS = "init survey fetch build install import cancel remove promote modules prove apply status"


def log_of(site):
    """Each line's account and change."""
    lines = (site.root / "changes.log").read_text().split("\n")
    assert lines.pop() == ""
    return [re.fullmatch(rf"{TIME} (\S+) (.+)", line).groups() for line in lines]


def survey(site, name, flags=SSE4, **options):
    return site.json("survey", "--cpuinfo", "-", "--name", name, stdin=f"flags: {flags}", **options)


def test_under_cron_each_command_tells_of_its_change_once_and_logs_it(site, base):
    open_to_all(site.home)
    (site.home / "proof.py").write_text("import thing\n")
    wheel = kernel_wheel(site.home, "x86-64")

    def cron(*arguments):
        command = ["setsid", "--wait", site.program, "--site", site.root, *arguments, "--json"]
        return json.loads(run(*command, env={"PATH": "/usr/bin:/bin"}, cwd="/").stdout)

    assert cron("init")["changed"] and not cron("init")["changed"]
    site.tiny_recipe(base)
    for arguments in [
        ["survey"],
        ["fetch", "tiny"],
        ["build", "tiny", "--target", "sse4"],
        ["import", wheel, "--base", base, "--proof", site.home / "proof.py", "--hidden"],
        ["promote", "thing/1.0"],
        ["remove", "thing/1.0", "--on", "2999-01-01"],
        ["remove", "thing/1.0"],
    ]:
        before = log_of(site)
        assert cron(*arguments)["changed"] is True, arguments
        after = log_of(site)
        assert len(after) > len(before), arguments
        assert cron(*arguments)["changed"] is False, arguments
        assert log_of(site) == after, arguments
    assert {account.split("(")[-1].strip(")") for account, _ in after} == {getpass.getuser()}

    assert not cron("modules")["changed"] and not cron("status")["changed"]
    (site.root / "runtime/bin/tfhpc-run").unlink()
    assert cron("modules")["changed"]
    planned = cron("build", "tiny", "--target", "avx", "--dry-run")
    assert not planned["changed"] and "-mavx" in planned["scripts"][0]
    assert [one["id"] for one in cron("doctor")["findings"] if one["severity"] != "note"] == []


def test_the_manuals_crontab_is_silent_unless_there_is_a_problem(site, base):
    open_to_all(site.home)
    (table,) = blocks(ROOT / "docs/automation.md", "crontab")
    command = table.splitlines()[-1].split(maxsplit=5)[-1]
    env = {name: site.env[name] for name in ("TFHPC_SITE", "PATH")}

    def mail():
        done = run("sh", "-c", command, env=env, cwd="/")
        return done.stdout + done.stderr

    site.root.mkdir()
    assert "mounted" in mail() and not list(site.root.iterdir())
    site.import_kernel(base, "sandybridge")
    assert mail() == ""
    site.add_node("old", SSE4)
    assert "thing/1.0 has no build for old" in mail()
    site.write("site.toml", 'groups.exclude = "old"')
    assert mail() == ""


def test_apply_and_prove_tell_of_a_change_only_when_they_log_one(site, base):
    def logged_by(*arguments, **options):
        before = log_of(site)
        result = site.json(*arguments, **options)
        known = len(before)
        added = [change for _, change in log_of(site)[known:]]
        assert result["changed"] is bool(added), arguments
        return added

    site.tfhpc("survey")
    (site.home / "proof.py").write_text(f"import thing; open('{site.home}/well')")
    (site.home / "well").touch()
    wheel = kernel_wheel(site.home, "x86-64")
    table = f"[[serve]]\nimport = '{wheel}'\nbase = '{base}'\nproof = '../proof.py'\n"
    site.write("site.toml", table + "stage = 'hidden'")
    assert logged_by("apply", "--dry-run") == []
    assert "published thing/1.0-sse2, hidden" in logged_by("apply")
    site.write("site.toml", table)
    assert "released thing/1.0-sse2" in logged_by("apply")
    assert logged_by("apply") == logged_by("prove") == []

    node = site.json("survey", "--no-save")["node"]
    (site.home / "well").unlink()
    assert logged_by("prove", status=1) == [f"withdrew thing/1.0-sse2 from {node}"]
    assert logged_by("prove", status=1) == []
    (site.home / "well").touch()
    assert logged_by("prove") == [f"gave thing/1.0-sse2 back to {node}"]


@pytest.mark.parametrize("command", CHANGERS.split())
def test_each_command_that_can_change_the_site_says_that_a_mistake_did_not(site, command):
    assert "--json" in site.tfhpc(command, "--json", "--help").stdout
    result = site.json(command, "a", "b", "--frobnicate", status=2)
    assert result["changed"] is False and "--frobnicate" in result["error"]["cause"]


def test_an_error_is_json_too_with_its_remedy_and_its_file(site):
    assert site.json("biuld", status=2)["error"]["remedy"] == "Did you mean 'build'?"
    file = site.write("site.toml", "[jobs]\nacount = 'x'")
    done = site.tfhpc("groups", "--json", status=2)
    error = json.loads(done.stdout)["error"]
    assert error["cause"] in done.stderr and error["file"] == str(file)
    assert site.tfhpc("jobgen", "train.py", "--json", status=2).stdout == ""  # it is the script's


def test_a_site_that_is_closed_to_the_user_is_named_with_a_next_step(tmp_path, installed):
    open_to_all(tmp_path)
    user = Site(tmp_path / "home", prefix=installed).owned_by("games")
    (tmp_path / "closed").mkdir(0o700)
    for command in (["status"], ["groups"], ["doctor"], ["check", "/bin/sh"]):
        done = user.tfhpc("--site", tmp_path / "closed", *command, status=None)
        assert done.returncode != 0 and f"error: cannot use {tmp_path}/closed/" in done.stderr
        assert "Permission denied\n  Ask its owner" in done.stderr
    assert done.returncode == 2  # of check, whose 1 is a verdict


def test_errors_join_a_result_that_there_is(site):
    (site.home / "good").write_text(site.tfhpc("survey", "--no-save", "--json").stdout)
    result = site.json("survey", "--ingest", "good", "/etc/passwd", "/etc/group", status=2)
    assert result["changed"] and len(result["nodes"]) == 1
    assert "passwd" in result["error"]["cause"] and "group" in result["more_errors"][0]["cause"]


def test_a_host_whose_survey_failed_is_listed_with_its_error(site):
    said = {
        "n1": site.tfhpc("survey", "--json", "--no-save").stdout,
        "n2": site.tfhpc("--site", "/etc/passwd", "survey", "--json", status=2).stdout,
    }
    labelled = "".join(f"{host}: {x}\n" for host, text in said.items() for x in text.splitlines())
    result = site.json("survey", "--ingest", "-", stdin=labelled, status=1)
    assert result["not_surveyed"] == {"n2": "the site /etc/passwd is not a directory"}


def test_a_cancel_and_each_change_of_a_node_are_logged_under_the_person_behind_sudo(site, base):
    site.env["SUDO_USER"] = "alice"
    assert survey(site, "n1")["changed"] and survey(site, "n1", AVX)["changed"]
    assert site.json("survey", "--forget", "n1")["changed"]
    site.tfhpc("build", site.tiny_recipe(base, before="sleep 600"), "--target", "sse4", "--no-wait")
    assert [site.json("cancel", "tiny/1.0-sse4")["changed"] for _ in "12"] == [True, False]
    accounts, changes = zip(*log_of(site))
    assert set(accounts) == {f"alice({getpass.getuser()})"}
    assert changes[0] == "surveyed n1" and re.match("surveyed n1: .*avx", changes[1])
    assert changes[2] == "forgot n1" and changes[-1] == "cancelled tiny/1.0-sse4"


def test_a_line_stays_one_line_and_follows_one_that_was_cut_short(site):
    site.write("changes.log", "2026-01-01T00:00:00+0000 bob prom")
    site.tfhpc("init", env={"SUDO_USER": "Ann Lee\n2026"})
    assert log_of(site)[1:] == [(f"Ann_Lee_2026({getpass.getuser()})", "wrote site.toml")]


def test_two_admins_who_work_at_once_lose_no_line(tmp_path, installed):
    first, second, user = people(tmp_path, installed)
    first.write("site.toml", f'admins = "{GROUP}"')
    hand_to(first, first.root)
    assert [first.json("init")["changed"] for _ in "12"] == [True, False]
    (first.root / "changes.log").unlink()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: survey([first, second][n % 2], f"n{n}"), range(16)))
    lines = [(account.split("(")[-1].strip(")"), change) for account, change in log_of(first)]
    assert sorted(lines) == sorted((["daemon", "bin"][n % 2], f"surveyed n{n}") for n in range(16))
    user.run("test", "-w", user.root / "changes.log", status=1)


def test_a_log_that_root_has_made_is_carried_on_by_the_sites_owner(tmp_path, installed):
    owner = people(tmp_path, installed)[0]
    owner.write("changes.log", "2026-01-01T00:00:00+0000 root forgot n1\n")
    owner.tfhpc("init")
    assert [change for _, change in log_of(owner)] == ["forgot n1", "wrote site.toml"]


@pytest.mark.parametrize("room, is_logged", [(10, False), (500, True)])
def test_on_a_full_disk_a_change_is_logged_whole_or_else_warned_of(site, room, is_logged):
    site.root.mkdir()
    start = "2026-01-01T00:00:00+0000 root ".ljust(4096 - room - 1, "x") + "\n"
    (site.home / "start").write_text(start)
    mount = 'mount -t tmpfs -o size=64k,nr_inodes=5 none "$1"'
    script = """cd "$TFHPC_SITE"; cp ../start changes.log; mkdir nodes; touch nodes/n1.json
        ! cat /dev/zero >filler
        tfhpc survey --forget n1 --json; cp changes.log ../end"""
    done = site.run(*in_mount_namespace(mount, site.root), "bash", "-ec", script)
    assert json.loads(done.stdout)["changed"]
    added = (site.home / "end").read_text().removeprefix(start)
    assert re.fullmatch(rf"{TIME} \S+ forgot n1\n" if is_logged else "", added)
    assert bool(re.search("No space.*not logged: .* forgot n1", done.stderr)) != is_logged
