"""Reads the README and the docs, and compares the output that they show with the real one.

A `console` block holds samples: a line `$ COMMAND`, and then what the command prints. The page may
differ from the real output only in these ways:

- a line `...` stands for any number of lines, or none;
- the amount of space between words, since the width of a column follows from its longest cell;
- the test's temporary directories, which the pages call /apps and /home/you;
- what `VARYING` lists.

A `diff` block is an edit of site.toml.
"""

import re
from typing import NamedTuple

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# The order of cluster/test_docs.py. All share one site, which the admin's guide makes.
STORY = [ROOT / "docs/admin.md", ROOT / "README.md", ROOT / "docs/user.md"]
STORY += [page for page in PAGES if page not in STORY]

# The `sh` blocks that are not run, by how they begin, and why. Every `console` block is run.
NOT_RUN = {
    "./bootstrap ": "it would start these tests",
    "tests/": "it would start tests, or a cluster inside the cluster",
    "cmake -S ": "it compiles tfhpc, which test_from_source.py does",
    "pip install ": "the private cluster has no network",
}

# What differs between two runs or two machines. Both sides are rewritten with these.
VARYING = [
    # Job ids, and the ports that follow from them
    (r"\b([Jj]ob|rerun) \d+", r"\1 ID"),
    (r"^Jobs \d+ \(\w+,", "Jobs ID (USER,"),
    (r"/jobs/\d+\.json", "/jobs/ID.json"),
    (r'("n\d):\d+"', r'\1:PORT"'),
    # What a job has used, and so what it should ask for
    (r"^(Time|CPUs|Memory) \S+ of ", r"\1 USED of "),
    (r"^Next time .*", "Next time REQUEST"),
    # When something was proved, used or changed
    (r"\b20[2-8]\d-\d\d-\d\d(T[\d:]+(Z|[-+]\d{4}))?", "DATE"),
    # Slurm may give a proof either node of the group avx2
    (r"proved on n[34]$", "proved on n3 or n4"),
    # Sizes, and the checksums in the names of environments
    (r"\b[\d.]+ [kMG]B\b", "SIZE"),
    (r"(/bases/\S+-)[0-9a-f]{8,}", r"\1CHECKSUM"),
    # What conda-forge may publish anew: patch versions, build strings, and Keras's arithmetic
    (r"\b2\.19\.\d+", "2.19.PATCH"),
    (r"\b\d+ packages\b", "SOME packages"),
    (r"^Python 3\.11\.\d+", "Python 3.11.PATCH"),
    (r"\bcpu_py(\d+)h[0-9a-f]+_\d+", r"cpu_py\1"),
    (r"\b0\.\d{3} to 0\.\d{3}\b", "LOSS to LOSS"),
    # The machine itself: the glibc of all nodes, and the CPU of n4 in the survey's table
    (r"Debian GNU/Linux \d+ \(\w+\)", "DEBIAN"),
    (r"(glibc |^n\S+ \S+ )2\.\d+", r"\g<1>2.MINOR"),
    (r"^(n4 \S+ 2\.MINOR) .*", r"\1 HARDWARE"),
]


class Step(NamedTuple):
    """Shell code from a page. `shown` is None for an `sh` block, which shows no output."""

    code: str
    shown: str | None = None


class Edit(NamedTuple):
    """Lines of site.toml, and what they become. With no old lines, the new ones go at its end."""

    old: str
    new: str

    @classmethod
    def of(cls, diff):
        lines = [line if line != "\n" else " \n" for line in diff.splitlines(keepends=True)]
        return cls(*("".join(line[1:] for line in lines if line[0] != other) for other in "+-"))

    def applied(self, text):
        if not self.old:
            return f"{text}\n{self.new}"
        assert text.count(self.old) == 1, f"site.toml should have once:\n{self.old}\nIt is:\n{text}"
        return text.replace(self.old, self.new)


def fenced(page):
    """Each block's language and text."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())


def blocks(page, language):
    return [text for its_language, text in fenced(page) if its_language == language]


def samples(block):
    before, *parts = re.split(r"(?m)^\$ ", block)
    assert not before, f"output without a command: {before}"
    return [Step(*part.split("\n", 1)) for part in parts]


def steps(page):
    """What is to be run of a page, in its order."""
    found = []
    for language, text in fenced(page):
        if language == "console":
            found += samples(text)
        elif language == "diff":
            found.append(Edit.of(text))
        elif language == "sh" and not text.startswith(tuple(NOT_RUN)):
            found.append(Step(text))
    return found


def comparable(text):
    lines = [" ".join(line.split()) for line in text.strip().splitlines()]
    for pattern, replacement in VARYING:
        lines = [re.sub(pattern, replacement, line) for line in lines]
    return [line + "\n" for line in lines]


def agrees(shown, printed):
    pattern = ["(?:.*\n)*" if line == "...\n" else re.escape(line) for line in comparable(shown)]
    return re.fullmatch("".join(pattern), "".join(comparable(printed))) is not None
