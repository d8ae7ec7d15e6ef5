"""What `check` says of libraries, symbols and ABIs, against what the dynamic loader does."""

import json

import pytest

from helpers import AVX2, run
from wheels import compile_library, make_wheel


@pytest.fixture
def node(site):
    site.add_node("n1", AVX2)
    return site


def reasons(site, *arguments):
    return " ".join(site.json("check", *arguments, status=None)["nodes"][0]["reasons"])


def loads(site, library):
    load = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOW)"
    return site.run("/usr/bin/python3", "-c", load, library, status=None).returncode == 0


@pytest.mark.parametrize(
    "source, fault",
    [
        ("extern int __cpu_model[]; int f(void) { return __cpu_model[3]; }", "__cpu_model"),
        ("int nowhere(void); int f(void) { return nowhere(); }", "nowhere"),
        ("__attribute__((weak)) int nowhere(void); int f(void) { return nowhere(); }", None),
        ("void* PyLong_FromLong(long); void* f(void) { return PyLong_FromLong(1); }", None),
    ],
)
def test_a_symbol_is_missing_only_if_the_loader_misses_it(node, source, fault):
    library = compile_library(node.home / "lib.so", source, "-nodefaultlibs")
    assert loads(node, library) == (fault is None)
    assert fault in reasons(node, library) if fault else reasons(node, library) == ""


def test_a_library_is_looked_for_as_the_loader_does(node):
    (node.home / "libs").mkdir()
    helper = node.home / "libs/libhelper.so"
    compile_library(helper, "int help(void) { return 1; }", "-Wl,-soname,libhelper.so")
    user = "int help(void); int f(void) { return help(); }"
    lost = compile_library(node.home / "lost.so", user, helper)
    found = compile_library(node.home / "found.so", user, helper, "-Wl,-rpath,$ORIGIN/libs")
    assert not loads(node, lost) and "libhelper.so, which is not found" in reasons(node, lost)
    assert loads(node, found) and reasons(node, found) == ""


def test_the_drivers_stub_must_not_be_on_a_search_path(node):
    (node.home / "stubs").mkdir()
    stub = node.home / "stubs/libcuda.so.1"
    compile_library(stub, "int cuInit(int f) { return f; }", "-Wl,-soname,libcuda.so.1")
    source = "int cuInit(int); int f(void) { return cuInit(0); }"
    library = compile_library(node.home / "lib.so", source, stub, f"-Wl,-rpath,{stub.parent}")
    assert "the driver's stub" in reasons(node, library)


def compile_cxx(path, source, *flags):
    run("c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path, *flags, stdin=source)
    return path


def test_a_nodes_libstdcxx_can_be_too_old(node):
    source = "#include <string>\nstd::string twice(std::string a) { return a + a; }"
    library = compile_cxx(node.home / "lib.so", source)
    assert reasons(node, library) == ""
    record = json.loads((node.root / "nodes/n1.json").read_text())
    node.write("nodes/n1.json", json.dumps({**record, "glibcxx": "3.4.19"}))
    assert "3.4.19" in reasons(node, library)


@pytest.mark.parametrize("abi", [0, 1])
def test_an_op_needs_the_cxx_abi_of_its_tensorflow(node, stock_tensorflow, abi):
    source = """#include <string>
    namespace tensorflow { namespace internal {
    struct CheckOpMessageBuilder { std::string* NewString(); }; } }
    auto f(tensorflow::internal::CheckOpMessageBuilder& b) { return b.NewString(); }"""
    op = compile_cxx(node.home / "op.so", source, f"-D_GLIBCXX_USE_CXX11_ABI={abi}")
    assert ("ABI" in reasons(node, op, "--base", stock_tensorflow)) == (abi == 1)


def test_narrow_and_wide_python_differ(node, python27):
    for tag, fits in (("cp27-cp27m", False), ("cp27-cp27mu", True)):
        wheel = make_wheel(node.home / "w.whl", {}, tag=tag + "-linux_x86_64")
        assert (reasons(node, wheel, "--base", python27) == "") == fits
