"""The page of `status --html`, in a real browser. Its nodes and its GPU build are fakes."""

import json
import shutil

import pytest

from browser import Browser
from helpers import AVX, AVX2, SSE4
from machines import add_fake_gpu_build
from sites import Site
from wheels import kernel_wheel

MARKUP = """</td></style><img src=x onerror="document.title='pwned'"> &amp; {{x}} 'é"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("browser"))
    yield opened
    opened.close()


def add_gpu_node(site, name, partitions, model="Tesla V100"):
    site.add_node(name, AVX2, partitions, gpu_driver="535.54")
    record = json.loads((site.root / f"nodes/{name}.json").read_text())
    record["gpus"] = [{"name": model, "capability": "7.0"}]
    site.write(f"nodes/{name}.json", json.dumps(record))


def edit_index(site, change):
    index = json.loads((site.root / "index.json").read_text())
    change(index["builds"])
    site.write("index.json", json.dumps(index))


@pytest.fixture
def site(tmp_path):
    """Five nodes, and a version at each stage, all in the home of an admin called alice."""
    (tmp_path / "alice").mkdir()
    site = Site(tmp_path / "alice")
    base = site.home / "base"
    site.run("/usr/bin/python3", "-m", "venv", "--without-pip", base)
    (next(base.glob("lib/*/site-packages")) / "numpy-1.26.4.dist-info").mkdir()
    for version, *more in [("2.0",), ("1.0",), ("3.77", "--hidden")]:
        march = "haswell" if version == "2.0" else "x86-64"
        wheel = kernel_wheel(site.home, march, version=version)
        site.tfhpc("import", wheel, "--base", base, "--unproved", *more)
    site.tfhpc("remove", "thing/1.0", "--on", "2099-03-31")
    add_fake_gpu_build(site)
    shutil.rmtree(site.root / "nodes")  # the imports have surveyed this machine
    site.add_node("n1", SSE4, ["batch", "old"])
    site.add_node("n2", AVX2, ["batch"])
    site.add_node("n3", AVX2, ["batch"])
    for name in ("g1", "g2"):
        add_gpu_node(site, name, ["gpu"])
    return site


def show(site, browser, **options):
    assert site.tfhpc("status", "--html", "page.html").stdout == ""
    browser.open(site.home / "page.html", **options)
    return (site.home / "page.html").read_text()


def fits(browser, width):
    return browser.evaluate("document.documentElement.scrollWidth") <= width


def test_each_partition_shows_its_versions_and_the_line_that_loads_each(site, browser):
    text = show(site, browser)
    python = site.run("/usr/bin/python3", "-V").stdout.split()[1].rsplit(".", 1)[0]
    new = f"thing 2.0 default module load thing/2.0 {python}"
    old = f"thing 1.0 ends 2099-03-31 module load thing/1.0 {python}"
    assert browser.texts(".partition > summary, tbody tr") == [
        "batch 3 nodes · 2 versions, 1 on only some nodes",
        f"{new} none here 2 of 3 nodes",
        f"{old} none here all 3 nodes",
        "gpu 2 nodes · 2 versions · Tesla V100",
        f"{new} Tesla V100 all 2 nodes",
        f"{old} not used all 2 nodes",
        "old 1 node · 1 version",
        f"{old} none here its one node",
    ]
    assert "3.77" not in text and not browser.texts(".reasons, .packages")
    assert set(browser.requests) - {"data:,"} == {(site.home / "page.html").as_uri()}
    assert browser.seen("Log.entryAdded") == []

    browser.click("td summary")
    assert browser.texts(".reasons li") == ["n1 lacks AVX, AVX2, LZCNT and 5 more"]
    browser.click("tbody a")
    assert browser.texts(":target dd")[1:] == [
        "CUDA, compute capability 7.0",
        "gpu and part of batch",
        "thing/2.x, thing",
    ]
    browser.click(":target summary")
    assert browser.texts(".packages li") == ["numpy 1.26.4", "thing 2.0"]
    assert browser.texts(".notice")[0].endswith("2099-03-31. Use thing/2.0 instead.")

    browser.click("#defaults .load")
    line = browser.evaluate("getSelection().toString()").strip()
    assert site.shell(line + "; echo $LOADEDMODULES").stdout == "thing/2.0\n"


def test_text_stays_text_and_no_user_is_named(site, browser):
    site.write("site.toml", "usage.record = true")
    site.tfhpc("modules")
    site.tfhpc("run", "--module", "thing/1.0", "true")
    user = site.json("status")["versions"][0]["last_use"]["user"]
    add_gpu_node(site, "g3", [MARKUP], MARKUP)
    site.write("packages/thing.toml", f"title = {json.dumps(MARKUP)}")
    (next(site.home.glob("base/lib/*/site-packages")) / "<b>x-<i>1.dist-info").mkdir()

    def describe(builds):
        builds[0].update(origin="compiled", description="<u>By ~alice/a (/home/alice) on 1/2")
        builds[1]["requires"]["faults"] = [f"{site.home}/base/lib/x.so lacks a library"]

    edit_index(site, describe)
    text = show(site, browser, width=360)
    browser.unfold()
    assert browser.evaluate("document.title") == " ".join(f"{MARKUP} on this cluster".split())
    assert browser.evaluate("document.querySelectorAll('img, i, u, script').length") == 0
    assert browser.texts(".partition > summary b")[0] == MARKUP and fits(browser, 360)
    assert "<b>x <i>1" in browser.texts(".packages li")
    assert "lacks a library" in text
    seen = browser.texts("body")[0]
    assert "alice" not in text and user not in seen.split() and "<u>By … … on 1/2" in seen


def test_nothing_sticks_out_of_a_screen_and_no_load_line_is_broken(site, browser):
    lines = "[...document.querySelectorAll('.load')].map(one => one.offsetHeight)"
    for width in (320, 768, 1280):
        show(site, browser, width=width, scheme="dark")
        browser.unfold()
        assert fits(browser, width) and max(browser.evaluate(lines)) < 45


def test_ten_thousand_nodes_make_a_short_page(site, browser):
    for number in range(9995):
        site.add_node(f"c{number}", (AVX2, AVX2, AVX)[number % 3], [f"part{number % 20}", "all"])
    text = show(site, browser, width=360)
    assert "2 versions on 10,000 nodes" in text and len(text) < 60_000
    assert browser.texts("tbody tr") == [] and len(browser.texts(".partition")) == 24
    assert "It runs on gpu and part of 22 partitions." in text
    # On a phone, each closed partition takes three lines.
    assert browser.evaluate("document.documentElement.scrollHeight") < 5 * 800
    browser.click(".partition > summary")
    assert browser.texts("td summary") == ["6,664 of 9,995 nodes"]
    browser.unfold()
    assert fits(browser, 360) and max(map(len, browser.texts(".reasons li"))) < 160


def test_a_site_with_nothing_released_says_so(tmp_path, browser):
    site = Site(tmp_path)
    site.add_node("n1", AVX2, ["batch"])
    show(site, browser)
    assert browser.texts("main")[0].startswith("No version is offered")
