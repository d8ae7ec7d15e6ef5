"""What the docs say, against the programs. cluster/test_docs.py runs their commands."""

import re

import pytest

from helpers import ROOT
from manual import PAGES, blocks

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
    for command, rest in re.findall(r"(?m)^tfhpc ([a-z]+)([^#\n]*)", code):
        known = site.tfhpc(command, "--help").stdout
        for flag in re.findall(r" (--[a-z-]+)", re.split(r"\.py| -- ", rest)[0]):
            assert flag in known + "--site", (command, flag)


def test_the_examples_of_toml_are_valid(site):
    site.write("site.toml", *blocks(ROOT / "docs/configuration.md", "toml"))
    site.write("recipes/own.toml", *blocks(ROOT / "docs/recipes.md", "toml"))
    assert "1.12.3-mkl-avx" in site.tfhpc("build", "own", "--dry-run", "--target", "avx").stdout
