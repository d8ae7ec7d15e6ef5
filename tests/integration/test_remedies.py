"""Each command that tfhpc advises is one that it accepts, and is for the version in question.

`helpers.run` also checks the advice in all output that any test sees.
"""

import json
import re

import pytest

from helpers import AVX, AVX2, ROOT, SSE4, TFHPC
from remedies import check_remedies_in, commands_in, refusal_of

LITERAL = r'"(?:[^"\\\n]|\\.)*"'
CPP_TOKEN = rf"""//.*|'(?:[^'\\]|\\.)'|R"(\w*)\((?s:.*?)\)\1"|{LITERAL}|(?s:.)"""


def messages_of_cpp(source):
    """The source's strings, a statement on each line, with X for what is computed between them."""
    text, code = "", ""
    for token in (found[0] for found in re.finditer(CPP_TOKEN, source)):
        if token.startswith(('"', "'")) and len(token) > 1:
            between = "".join(code.split())
            is_joined = between.startswith("+") and between.endswith("+") and ";" not in between
            text += "" if between in ("", "+") else "X" if is_joined else "\n"
            text += token[1:-1].replace("\\n", "\n").replace('\\"', '"')
            code = ""
        elif not token.startswith("//"):
            code += token
    return text


def argument_lists_of_cpp(source):
    """What it gives to Site::command, with X for what is computed."""
    for items in re.findall(r'(?s)\bcommand\((?:Strings)?\{("[a-z].*?)\}\)', source):
        while (flat := re.sub(r"\([^()]*\)|\{[^{}]*\}", "", items)) != items:
            items = flat
        words = [item.strip() for item in items.split(",")]
        yield [word[1:-1] if re.fullmatch(LITERAL, word) else "X" for word in words]


def advice_in(path):
    text = path.read_text()
    if path.suffix in (".cpp", ".hpp"):
        yield from argument_lists_of_cpp(text)
        text = messages_of_cpp(text)
    text = re.sub(r"\\\n\s*", "", text).replace("\\`", "`")
    for found in re.findall(r"`(tfhpc [a-z-][^`]*)`|(?:: |^)(tfhpc [a-z]+ -.*)", text, re.M):
        line = re.sub(r"\s*\n[\s#]*", " ", "".join(found))
        # An example may end a quoted text, and Python's strings go on after their quotes.
        yield from commands_in(re.sub(r'"\s*"|"[,)]*$', "", line))


def test_each_command_in_the_sources_and_the_data_is_accepted():
    advice = {
        tuple(words): path.name
        for folder in ("src", "site-config", "jobscripts", "modulefiles")
        for path in (ROOT / folder).rglob("*.*")
        if path.is_file() and path.suffix != ".pyc"
        for words in advice_in(path)
    }
    assert {"survey", "build", "jobgen", "modules", "remove", "run"} <= {x[0] for x in advice}
    assert ("survey", "--cluster", "--wait", "15m", "--nodes", "X") in advice
    refused = {
        (file, " ".join(words)): refusal
        for words, file in advice.items()
        if (refusal := refusal_of(TFHPC, words))
    }
    assert refused == {}


@pytest.mark.parametrize(
    "output",
    [
        "Run `tfhpc biuld x`.",
        "Run `tfhpc remove x --hard`.",
        "Run `tfhpc build --quickly`.",
        "Run `tfhpc survey --nodes n1`.",
        "Run `tfhpc run --load x python`.",
        "Problem\n     $ rm x && tfhpc --site '/a b' build --target avx",
        '"command": "tfhpc status now"',
        "To build  tfhpc build x --level avx",
    ],
)
def test_advice_that_would_be_refused_is_caught(output):
    with pytest.raises(AssertionError, match="and then refuses it"):
        check_remedies_in(TFHPC, output)


@pytest.fixture
def serve(site, base):
    """Makes the index claim one fake build for avx512, so that each lower node lacks it."""
    site.import_kernel(base, "x86-64", "thing", "1.0", "--unproved")
    index = json.loads((site.root / "index.json").read_text())

    def serve(module, **more):
        package, version = module.split("/")
        build = index["builds"][0]
        build["requires"]["features"] = ["avx512f"]
        named = {"package": package, "version": version, "level": "avx512", "target": "avx512"}
        site.write("index.json", json.dumps({**index, "builds": [{**build, **named, **more}]}))

    return serve


def to_build(site, flags, gpu=None):
    options = ["--cpuinfo", "-", "--glibc", "2.28"]
    if gpu:
        (site.home / "gpus.csv").write_text(f"name, compute_cap\nSome GPU, {gpu}\n")
        options += ["--nvidia-smi", "gpus.csv"]
    return site.json("survey", *options, stdin="flags : " + flags)["to_build"]


@pytest.mark.parametrize("version", ["1.10.0", "1.12.0", "1.12.3-mine", "2.17.1"])
def test_no_recipe_is_offered_for_a_version_that_it_does_not_make(site, serve, version):
    serve(f"tensorflow/{version}")
    assert to_build(site, SSE4) == []


@pytest.mark.parametrize("version", ["1.0.1", "1.12.3", "1.15.5", "2.14.1", "2.19.1"])
def test_a_recipe_that_is_offered_makes_that_version_and_is_not_refused(site, serve, version):
    serve(f"tensorflow/{version}")
    for flags, gpu in [(SSE4, None), (AVX, "3.0"), (AVX2, "7.0"), (AVX2, "9.0")]:
        (command,) = to_build(site, flags, gpu)
        script = site.tfhpc(*commands_in(command)[0], "--dry-run").stdout
        assert f"builds/tensorflow/{version}-" in script


def test_an_installed_version_is_installed_again_where_conda_forge_may_have_it(site, serve):
    serve("tensorflow/2.17.1-lab", origin="installed", **{"with": ["numpy<2"]})
    (command,) = to_build(site, AVX)
    assert re.fullmatch(
        r"tfhpc install tensorflow/2.17.1 --with 'numpy<2' --python 3.\d+ --suffix lab", command
    )
    assert to_build(site, "sse sse2") == []
    serve("tensorflow/2.17.1", origin="installed", ends_on="2999-01-01")
    assert to_build(site, AVX) == []


def test_advice_names_the_site_that_the_command_was_given(site):
    done = site.tfhpc("--site", "other one", "survey", "--cpuinfo", "-", stdin="flags : " + SSE4)
    assert f"tfhpc --site '{site.home}/other one' build " in done.stdout
