"""What is proved again, what is withdrawn, and what is never compiled twice."""

import json

import pytest

from helpers import SSE4, need
from wheels import compile_library, make_wheel


@pytest.fixture
def built(site, base):
    # A proof that lies in the source tree is part of the source.
    recipe = site.root / "recipes" / (site.tiny_recipe(base) + ".toml")
    recipe.write_text(recipe.read_text().replace("tiny/proof.py", "proof.py"))
    site.write("recipes/proof.py", "import tiny")
    site.tfhpc("build", "tiny", "--target", "sse4")
    return site


def build(site, **options):
    (only,) = site.json("build", "tiny", "--target", "sse4", **options)["builds"]
    return only


def indexed(site):
    return json.loads((site.root / "index.json").read_text())["builds"][0]


def test_a_changed_proof_or_setting_takes_effect_without_compiling(built):
    built.write("recipes/proof.py", "import tiny; print('the second proof')")
    again = build(built)
    assert again["directory"].endswith("/1") and again["proofs"][0]["said"] == "the second proof"
    recipe = built.root / "recipes/tiny.toml"
    recipe.write_text(recipe.read_text() + "openmp = true\n")
    assert "up to date" not in built.tfhpc("build", "tiny", "--target", "sse4").stderr
    assert indexed(built)["openmp"] and indexed(built)["directory"].endswith("/1/lib")
    assert "up to date" in built.tfhpc("build", "tiny", "--target", "sse4").stderr


def test_a_build_that_fails_its_proof_again_is_withdrawn_until_it_passes(built):
    node = built.json("survey", "--no-save")["node"]
    built.write("recipes/proof.py", "raise SystemExit('the sum is wrong')")
    assert build(built, status=1)["detail"].endswith("withdrawn from " + node)
    done = built.tfhpc("run", "--module", "tiny", "true", status=125)
    assert "failed the proof of tiny/1.0-sse4" in done.stderr
    built.tfhpc("run", "--module", "tiny", "true", env={"SLURMD_NODENAME": "another"})
    assert built.json("status")["builds"][0]["withdrawn_from"] == [node]
    assert "failed-build" in [one["id"] for one in built.findings("--no-jobs")]
    built.write("recipes/proof.py", "import tiny")
    assert build(built)["directory"].endswith("/1")
    built.tfhpc("run", "--module", "tiny", "true")


def test_status_shows_what_is_served_after_a_rebuild_has_failed(built, base):
    recipe = (built.root / "recipes/tiny.toml").read_text()
    built.tiny_recipe(base, before="exit 3")
    build(built, status=1)
    shown = built.tfhpc("status").stdout
    assert shown.splitlines()[1].split()[1] == "released" and "is still served" in shown
    (built.root / "recipes/tiny.toml").write_text(recipe)
    build(built)
    (only,) = built.json("status")["builds"]
    assert (only["state"], only["served"]) == ("published", True)
    assert "failed-build" not in [one["id"] for one in built.findings("--no-jobs")]


def test_a_wheel_is_not_lost_to_a_typo_in_the_sites_tables(site, base):
    table = site.root / "cuda.toml"
    site.tiny_recipe(base, before=f"echo 'oops =' >{table}; echo once >>{site.home}/compiled")
    assert "cuda.toml:1" in site.tfhpc("build", "tiny", "--target", "sse4", status=2).stderr
    table.unlink()
    assert build(site)["state"] == "published"
    assert (site.home / "compiled").read_text() == "once\n"


def test_nor_to_a_library_that_was_missing_when_it_was_checked(site, base):
    helper = compile_library(site.home / "libhelper.so")
    link = f"-Wl,--no-as-needed -L{site.home} -lhelper -Wl,-rpath,{site.home}"
    recipe = site.root / "recipes" / (site.tiny_recipe(base) + ".toml")
    changed = f"tiny/kernel.so {link}; mv {helper}{{,.x}}"
    recipe.write_text(recipe.read_text().replace("tiny/kernel.so", changed))
    assert "would not load" in build(site, status=1)["detail"]
    (site.home / "libhelper.so.x").rename(helper)
    assert build(site)["directory"].endswith("/1")


def fat_binary():
    """C for a section with one cubin for capability 7.0, laid out as nvcc does."""
    entry = (2).to_bytes(2, "little") + b"\1\1" + (64).to_bytes(4, "little")
    entry += (8).to_bytes(8, "little") + bytes(12) + (70).to_bytes(4, "little") + bytes(32 + 8)
    header = bytes.fromhex("50ed55ba01001000") + len(entry).to_bytes(8, "little")
    listed = ",".join(map(str, header + entry))
    return f'__attribute__((section(".nv_fatbin"), aligned(8))) const char fat[] = {{{listed}}};'


def test_gpu_code_that_no_node_can_prove_is_served_for_the_cpu(site, base):
    library = compile_library(site.home / "k.so", fat_binary())
    files = {"thing/__init__.py": "", "thing/k.so": library.read_bytes()}
    wheel = make_wheel(site.home / "k.whl", files)
    (site.home / "proof.py").write_text("import os; assert 'TFHPC_PROVE_ON_GPU' not in os.environ")
    done = site.tfhpc("import", wheel, "--base", base, "--proof", "proof.py")
    assert site.published() == ["thing/1.0-sse2-sm70"] and "for the CPU only" in done.stdout
    site.shell("module load thing; python -c 'import thing'")
    site.add_node("g1", SSE4, ["gpu"], gpus=["7.0"], gpu_driver="535.104")
    assert "no build for the GPUs" in site.tfhpc("jobgen", "--gpus", "1", "true", status=2).stderr


def test_an_overruled_level_needs_a_node_of_that_level(site, base):
    need("avx2" in site.json("survey", "--no-save")["features"], "a CPU with AVX2")
    done = site.import_kernel(base, "haswell", "thing", "1.0", "--isa", "sse4", status=2)
    assert "Only a proof on a node of level sse4" in done.stderr and site.published() == []
