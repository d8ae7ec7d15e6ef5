"""What the docs say, against the programs. cluster/test_docs.py runs their commands."""

import re

import pytest

from helpers import ROOT
from manual import NOT_RUN, PAGES, STORY, Edit, Step, agrees, blocks, fenced, steps

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_reference_of_commands_is_what_the_program_writes(site):
    assert (ROOT / "docs/commands.md").read_text() == site.tfhpc("manual", "markdown").stdout


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


@each_page
def test_each_command_and_flag_that_is_named_exists(site, page):
    code = "\n".join(re.findall(r"(?s)`+([^`]+)`+", page.read_text()))
    for command, rest in re.findall(r"(?m)^(?:\$ )?tfhpc ([a-z]+)([^#\n]*)", code):
        known = site.tfhpc(command, "--help").stdout
        for flag in re.findall(r" (--[a-z-]+)", re.split(r"\.py| -- ", rest)[0]):
            assert flag in known + "--site", (command, flag)


def test_the_examples_of_toml_are_valid(site):
    site.write("site.toml", *blocks(ROOT / "docs/configuration.md", "toml"))
    site.write("recipes/own.toml", *blocks(ROOT / "docs/recipes.md", "toml"))
    assert "1.12.3-mkl-avx" in site.tfhpc("build", "own", "--dry-run", "--target", "avx").stdout


@each_page
def test_each_command_that_is_shown_with_a_prompt_is_run_and_compared(page):
    compared = [step.code for step in steps(page) if getattr(step, "shown", None) is not None]
    assert page in STORY
    # What doctor prints has a prompt too, and is indented further than a block in a list.
    assert compared == re.findall(r"(?m)^ {0,4}\$ (.*)", page.read_text())


@pytest.mark.parametrize("page", STORY[:3], ids=lambda page: page.name)
def test_the_readme_and_the_guides_have_no_block_of_a_kind_that_is_never_run(page):
    languages = {language for language, text in fenced(page)}
    assert "console" in languages and languages <= {"console", "diff", "sh", "toml"}


@pytest.mark.parametrize("start", NOT_RUN)
def test_each_exception_is_still_needed(start):
    assert any(text.startswith(start) for page in PAGES for text in blocks(page, "sh"))


def test_a_page_is_read_as_commands_and_their_output(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```console\n$ cd\n$ ls\na\n\nb\n```\n"
        "```toml\nkey = 1\n```\n"
        "```sh\n./bootstrap test\n```\n"
        "```sh\ntrue\n```\n"
    )
    assert steps(page) == [Step("cd", ""), Step("ls", "a\n\nb\n"), Step("true\n", None)]


def test_a_diff_edits_the_one_place_that_it_shows():
    edit = Edit.of(" a\n-b\n\n+c\n")
    assert edit.applied("b\na\nb\n\n") == "b\na\n\nc\n"
    assert Edit.of("+c\n").applied("a\n") == "a\n\nc\n"
    with pytest.raises(AssertionError):
        edit.applied("a\nc\n\n")


TABLE = """BUILD                   STATE      DETAIL
tensorflow/2.19.1-sse4  published  installed, proved on n1 and n2
tensorflow/2.19.1-avx2  published  installed, proved on n3
"""
HEAD, FIRST, SECOND = TABLE.splitlines(keepends=True)


@pytest.mark.parametrize(
    "printed",
    [
        pytest.param(TABLE.replace("published", "unproved", 1), id="a changed word"),
        pytest.param(TABLE.replace("n3", "n3 and n4"), id="a longer line"),
        pytest.param(HEAD + SECOND, id="a missing line"),
        pytest.param(HEAD + FIRST, id="a missing last line"),
        pytest.param(HEAD + FIRST + "warning\n" + SECOND, id="an extra line"),
        pytest.param("warning\n" + TABLE, id="an extra first line"),
        pytest.param(TABLE + "warning\n", id="an extra last line"),
        pytest.param(HEAD + SECOND + FIRST, id="another order"),
        pytest.param("", id="nothing"),
    ],
)
def test_output_that_differs_is_caught(printed):
    assert agrees(TABLE, TABLE)
    assert not agrees(TABLE, printed)


def test_a_sample_without_output_demands_silence():
    assert agrees("", "") and not agrees("", "warning\n")


def test_dots_stand_for_whole_lines_and_only_where_they_are():
    shown = HEAD + "...\n" + SECOND
    assert agrees(shown, HEAD + SECOND) and agrees(shown, HEAD + FIRST + FIRST + SECOND)
    assert not agrees(shown, TABLE + "warning\n")
    assert not agrees(shown, HEAD + "not " + SECOND)
    assert not agrees(shown, HEAD + FIRST)
    assert not agrees("Wrote ...\n", "Wrote job.sh\n")


@pytest.mark.parametrize(
    "shown, allowed, wrong",
    [
        ("a  b", "a      b", "ab"),
        ("Submitted batch job 42", "Submitted batch job 7", "Submitted batch job"),
        ('["n3:13272"]', '["n3:13496"]', '["n4:13272"]'),
        ("proved on n3", "proved on n4", "proved on n2"),
        ("3.11  351 MB", "3.11  1.2 GB", "3.12  351 MB"),
        ("/bases/jax-0.4-5523f3bf0484/bin", "/bases/jax-0.4-8729af83e764/bin", "/bases/jax/bin"),
        ("tensorflow/2.19.1-avx2", "tensorflow/2.19.2-avx2", "tensorflow/2.19.1-sse4"),
        ("tensorflow/2.19.1", "tensorflow/2.19.10", "tensorflow/2.20.1"),
        ("cpu_py311h6ac8430_4", "cpu_py311h0b1c2d3_5", "cpu_py312h6ac8430_4"),
        ("from 0.167 to 0.014", "from 0.166 to 0.015", "from 0.167 to nan"),
        ("with glibc 2.36.", "with glibc 2.41.", "with glibc unknown."),
        ("n1 sse4 2.36 nehalem", "n1 sse4 2.41 nehalem", "n1 sse4 2.36 haswell"),
        ("n4 avx2 2.36 zen3 none AMD", "n4 avx2 2.41 icelake none Intel", "n4 avx 2.36 zen3 none"),
    ],
)
def test_each_allowed_difference_hides_no_more_than_itself(shown, allowed, wrong):
    assert agrees(shown, allowed) and not agrees(shown, wrong)
