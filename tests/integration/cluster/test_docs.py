"""Types the docs' commands as a new admin and then a user would, and reads the output. Slow."""

import datetime
import re
import shlex
import shutil
import subprocess
from contextlib import nullcontext

from helpers import LMOD, ROOT, fetched, need, open_to_all, run, wait_until
from machines import updated
from manual import STORY, Edit, agrees, blocks, steps
from sites import Site

# The README begins as the admin's guide does. Its samples of these are compared with what they
# printed there, which saves installing TensorFlow a second time.
ONCE = ["tfhpc survey --cluster", "tfhpc install tensorflow/2.19"]

# The samples that show a failure, and their exit status. All others must succeed.
FAILING = {
    "srun --nodelist=n1 python -c 'import tensorflow'": 1,
    "tfhpc jobgen --cpus 64 train.py": 2,
    "tfhpc check /apps/conda/envs/tensorflow-1.10": 1,
    "tfhpc doctor --no-jobs": 1,
    "tfhpc cancel --json": 2,
}

# The first time that this is typed, its node lacks a library, and the command fails.
AFTER_AN_UPDATE = "tfhpc prove tensorflow/1.14.0 --nodes n2"


class Terminal:
    """One shell with Lmod, which keeps its modules and variables from command to command."""

    def __init__(self, site):
        need(LMOD.exists(), "Lmod")
        self.screen = site.home / ".screen"
        self.shell = subprocess.Popen(
            ["bash"],
            env=site.env,
            cwd=site.home,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.type(f'source {LMOD}; module use "$TFHPC_SITE/modulefiles"; trap "failed=\\$?" ERR')

    def type(self, code):
        """The status of the last command that failed, or 0, and all that was printed."""
        screen = shlex.quote(str(self.screen))
        line = f"failed=0; {{ {code}\n}} </dev/null >{screen} 2>&1; echo $failed"
        print(line, file=self.shell.stdin, flush=True)
        return int(self.shell.stdout.readline()), self.screen.read_text()


class Reader:
    """Follows pages, and notes each place where they are wrong."""

    def __init__(self, site):
        self.site = site
        self.paths = {"/apps": str(site.root.parent), "/home/you": str(site.home)}
        self.jobs = {}  # the page's ids, and the real ones
        self.first_outputs = {}
        self.faults = []

    def follow(self, page):
        terminal = Terminal(self.site)
        with terminal.shell:
            for step in steps(page):
                if isinstance(step, Edit):
                    self.edit(step)
                else:
                    self.check(page, terminal, *step)

    def check(self, page, terminal, code, shown):
        is_broken = code == AFTER_AN_UPDATE and code not in self.first_outputs
        if page.name == "README.md" and code in ONCE:
            status, printed = self.first_outputs[code]
        else:
            with updated("n2", "librt.so.1", "Minimal Linux 2") if is_broken else nullcontext():
                status, printed = self.type(terminal, code)
            self.first_outputs.setdefault(code, (status, printed))
        expected = FAILING.get(code, 1 if is_broken else 0)
        if status != expected or not (shown is None or agrees(shown, printed)):
            self.faults.append(f"{page.name}, exit status {status}:\n$ {code}\n{printed}")
            print(self.faults[-1], flush=True)
        ids = (re.findall(r"batch job (\d+)", text) for text in (shown or "", printed))
        self.jobs.update(zip(*ids))
        if code == "tfhpc init":
            self.site.write("site.toml", *blocks(page, "toml"))

    def type(self, terminal, code):
        # TensorFlow takes hours.
        code = re.sub(r"(tfhpc build tensorflow\S+).*", r"\1 --dry-run >/dev/null", code)
        names_a_job = r"(slurm-|--job |--rerun |release )(\d+)"
        code = re.sub(names_a_job, lambda id: id[1] + self.jobs[id[2]], code)
        status, printed = terminal.type(code.replace("/apps", self.paths["/apps"]))
        # So that the next command finds every node idle, and the same one each time.
        reasons = ["squeue", "--noheader", "--format=%r"]
        wait_until(lambda: all("Held" in line for line in run(*reasons).stdout.splitlines()), 900)
        for on_page, real in self.paths.items():
            printed = printed.replace(real, on_page)
        return status, printed

    def edit(self, edit):
        end = datetime.date.today() + datetime.timedelta(days=180)
        real = [re.sub(r"\d{4}-\d\d-\d\d", str(end), lines) for lines in edit]
        edit = Edit(*(lines.replace("/apps", self.paths["/apps"]) for lines in real))
        self.site.write("site.toml", edit.applied((self.site.root / "site.toml").read_text()))


def without_avx512(levels):
    """Keeps n4 in the group avx2 on a machine with AVX-512, since no such CPU has FMA4."""
    levels, count = re.subn(r'(adds|signs) = \["avx512f".*', r'\1 = ["fma4", "avx512f"]', levels)
    assert count == 2
    return levels


def new_site(home):
    site = Site(home, "apps/tfhpc").share_downloads().use_fetched_packages()
    open_to_all(home)
    levels = (ROOT / "site-config/isa-levels.toml").read_text()
    site.write("isa-levels.toml", without_avx512(levels))
    shutil.copy(ROOT / "tests/demo/train.py", home)
    return site


def test_the_docs_commands_work_in_order_and_print_what_is_shown(tmp_path):
    reader = Reader(new_site(tmp_path))
    (tmp_path / "apps/conda/envs").mkdir(parents=True)
    for name in ("tensorflow-1.10", "tensorflow-1.14"):
        # A link would lead into the cache, which doctor rightly finds closed in a private home.
        run("cp", "-a", fetched(name), tmp_path / "apps/conda/envs" / name)

    for page in STORY:
        reader.follow(page)

    assert not reader.faults, "the docs are wrong; the real output follows"
    output = tmp_path / f"slurm-{reader.jobs['42']}.out"
    assert "the model has learnt" in output.read_text()
    assert (tmp_path / "op/Apptainer.def").exists()
