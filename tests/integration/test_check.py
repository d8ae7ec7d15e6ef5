"""What `check` reads from machine code, against what then happens on emulated CPUs."""

import json
import random
import zipfile

import pytest

from helpers import AVX, AVX2, SSE4, run
from wheels import KERNEL, compile_library, kernel_wheel, make_wheel

CPUS = {
    "core2duo": "sse sse2 pni ssse3 cx16 lahf_lm",
    "Nehalem": SSE4,
    "SandyBridge": AVX,
    "Haswell": AVX2,
}
CALLER = (
    "float multiply_add(float, float, float); int main() { return multiply_add(2, 3, 4) != 10; }"
)
GUARDED = """
__attribute__((target("avx2,fma"), noinline))
%s float fast(float a, float b, float c) { return a * b + c; }
float multiply_add(float a, float b, float c) {
    return __builtin_cpu_supports("fma") ? fast(a, b, c) : a * b + c;
}"""
CLONED = '__attribute__((target_clones("fma", "default"))) ' + KERNEL
# Clang 14 does not export a cloned function under its own name.
CLANG_ENTRY = "float multiply_add(float a, float b, float c) { return cloned(a, b, c); }"
ROUNDS = "float multiply_add(float a, float b, float c) { return __builtin_floorf(a * b + c); }"
# Eigen uses cpuid like this, only to learn cache sizes.
CPUID_WITHOUT_DISPATCH = (
    KERNEL
    + """
#include <cpuid.h>
int cache(void) { int a, b, c, d; __cpuid_count(4, 0, a, b, c, d); return b; }"""
)


@pytest.fixture
def cpus(site):
    for name, features in CPUS.items():
        site.add_node(name, features, glibc="99")
    return site


def expect_same_as_qemu(cpus, qemu, library, level):
    run("cc", "-x", "c", "-", "-x", "none", library, "-o", cpus.home / "caller", stdin=CALLER)
    done = cpus.tfhpc("check", "--json", library, status=None)
    answer = json.loads(done.stdout)
    assert answer["requires"]["isa"] == level
    truth = {
        cpu: {0: "runs", -4: "fails"}[
            cpus.run("prlimit", "--core=0", qemu, "-cpu", cpu, "./caller", status=None).returncode
        ]
        for cpu in CPUS
    }
    assert {node["node"]: node["verdict"] for node in answer["nodes"]} == truth
    assert done.returncode == ("fails" in truth.values())


@pytest.mark.parametrize(
    "source, flags, level",
    [
        (KERNEL, "-march=x86-64", "sse2"),
        (ROUNDS, "-march=nehalem -fno-math-errno -fno-trapping-math", "sse4"),
        (KERNEL, "-march=sandybridge", "avx"),
        (KERNEL, "-march=haswell", "avx2"),
        (KERNEL, "-march=haswell -fno-asynchronous-unwind-tables", "avx2"),
        (CPUID_WITHOUT_DISPATCH, "-march=haswell", "avx2"),
        (GUARDED % "static", "-march=x86-64", "sse2"),
        (GUARDED % "", "-march=x86-64", "sse2"),
        (GUARDED % "static", "-march=haswell", "avx2"),
        (CLONED, "-march=x86-64", "sse2"),
    ],
    ids="plain sse4 avx avx2 no-unwind cpuid guarded guarded-exported useless-guard ifunc".split(),
)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_verdict_matches_a_run_under_qemu(cpus, qemu, compiler, source, flags, level):
    if compiler == "clang" and source == CLONED:
        source += "\n" + CLANG_ENTRY
        source = source.replace("multiply_add", "cloned", 1)
    library = compile_library(
        cpus.home / "libkernel.so", source, *flags.split(), compiler=compiler
    )
    expect_same_as_qemu(cpus, qemu, library, level)


CPU_CHECK = 'int quick(void) { return __builtin_cpu_supports("avx"); }'
CACHED_CPU_CHECK = """int quick;
__attribute__((constructor)) static void ask(void) {
    __builtin_cpu_init();
    quick = __builtin_cpu_supports("avx");
}"""
FAST = '__attribute__((target("avx"), noinline)) ' + KERNEL.replace("multiply_add", "fast")
SLOW = KERNEL.replace("multiply_add", "slow")
# As in Abseil's CRC library: no code uses the table, so none uses the AVX.
FAST_IN_A_TABLE = FAST + SLOW + "float (*const engine[])(float, float, float) = {0, fast};"


def entry(expression, declarations="int quick(void);"):
    """The function that CALLER calls."""
    return f"""{declarations} extern float (*const engine[])(float, float, float);
    float fast(float, float, float), slow(float, float, float), relay(float, float, float);
    float multiply_add(float a, float b, float c) {{ return {expression}; }}"""


CHOSEN = "quick() ? fast(a, b, c) : slow(a, b, c)"
CHOICE = entry(CHOSEN)
RELAY = entry("fast(a, b, c)").replace("multiply_add", "relay")
ON_LOAD = "float x; __attribute__((constructor)) static void f(void) { x = fast(x, 2, 3); }"
# Each library links those before it. The last is checked.
LINKED = {
    "unused": ([FAST_IN_A_TABLE, entry("slow(a, b, c)")], "sse2"),
    "called": ([FAST_IN_A_TABLE, entry("fast(a, b, c)")], "avx"),
    "called-through-table": ([FAST_IN_A_TABLE, entry("engine[1](a, b, c)")], "avx"),
    "constructor": ([FAST + SLOW + ON_LOAD, entry("slow(a, b, c)")], "avx"),
    "user-checks": ([FAST + SLOW, "static " + CPU_CHECK + CHOICE], "sse2"),
    "third-checks": ([CPU_CHECK, FAST + SLOW, CHOICE], "sse2"),
    "third-stores": (
        [CACHED_CPU_CHECK, FAST + SLOW, "extern int quick;" + entry(CHOSEN.replace("()", ""), "")],
        "sse2",
    ),
    "holder-imports-check": ([CPU_CHECK, "static " + FAST + SLOW + CHOICE], "sse2"),
    "relayed": ([CPU_CHECK, FAST + SLOW, RELAY, CHOICE.replace("? fast", "? relay")], "sse2"),
    "relayed-unguarded": ([FAST, RELAY, entry("relay(a, b, c)")], "avx"),
    "both-sides-need-avx": ([CPU_CHECK, FAST, RELAY, CHOICE.replace(": slow", ": relay")], "avx"),
    "check-ignored": ([CPU_CHECK, FAST, entry("(quick(), fast(a, b, c))")], "avx"),
    "not-a-cpu-check": (["int quick(void) { return 1; }", FAST + SLOW, CHOICE], "avx"),
}


@pytest.mark.parametrize("case", LINKED)
@pytest.mark.parametrize("compiler", ["gcc", "gcc -fno-plt", "clang"])
def test_a_library_needs_only_what_its_users_run_unguarded(cpus, qemu, compiler, case):
    sources, level = LINKED[case]
    compiler, *flags = compiler.split()
    libraries = []
    for source in sources:
        path = cpus.home / f"lib{len(libraries)}.so"
        options = [*flags, "-Wl,--no-as-needed", *libraries]
        libraries.append(compile_library(path, source, *options, compiler=compiler))
    expect_same_as_qemu(cpus, qemu, libraries[-1], level)


def test_an_avx_library_that_its_package_may_open_by_name_is_unknown(cpus):
    kernels = compile_library(cpus.home / "libfast.so", FAST + "int version(void) { return 1; }")
    compile_library(cpus.home / "user.so", "int version(); int f() { return version(); }", kernels)
    nodes = cpus.json("check", cpus.home, status=1)["nodes"]
    assert {node["node"] for node in nodes if node["verdict"] == "unknown"} == {
        "core2duo",
        "Nehalem",
    }


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_avx512_is_required_where_the_flags_say_so(cpus, compiler):
    source = "void add(float* restrict a, float* b) { for (int i = 0; i < 64; ++i) a[i] += b[i]; }"
    flags = ["-O3", "-march=skylake-avx512", "-mprefer-vector-width=512"]
    library = compile_library(cpus.home / "lib.so", source, *flags, compiler=compiler)
    assert cpus.json("check", library, status=1)["requires"]["isa"] == "avx512"


def test_the_systems_own_libraries_dispatch(cpus):
    for name in ("libm.so.6", "libc.so.6", "libcrypto.so.3"):
        library = run("cc", "-print-file-name=" + name).stdout.strip()
        assert cpus.json("check", library)["requires"]["isa"] == "sse2"


def test_code_that_cannot_be_traced_is_unknown(cpus):
    source = """
    __attribute__((target("fma"))) static float fast(float a) { return a * a + a; }
    float (*table[])(float) = {fast};
    int ask(void) { return __builtin_cpu_supports("avx"); }"""
    answer = cpus.json("check", compile_library(cpus.home / "lib.so", source), status=1)
    assert {node["node"]: node["verdict"] for node in answer["nodes"]} == {
        "core2duo": "unknown",
        "Nehalem": "unknown",
        "SandyBridge": "unknown",
        "Haswell": "runs",
    }


def test_a_library_of_cryptographic_kernels_is_left_to_the_file_that_links_it(cpus):
    source = "#include <wmmintrin.h>\n__m128i mix(__m128i a) { return _mm_aesenc_si128(a, a); }"
    kernels = compile_library(cpus.home / "libaes.so", source, "-maes", "-Wl,-soname,libaes.so")
    assert cpus.json("check", kernels, status=1)["requires"]["features"] == ["aes"]
    compile_library(cpus.home / "libuser.so", KERNEL, "-Wl,--no-as-needed", kernels)
    assert cpus.json("check", cpus.home)["requires"]["features"] == []


@pytest.mark.parametrize("asks", [False, True])
def test_a_cryptographic_kernel_is_required_if_no_user_can_dispatch(cpus, qemu, asks):
    source = """#include <wmmintrin.h>
    float mix(float a) { __m128i v = {a}; return (_mm_aesenc_si128(v, v))[0]; }"""
    kernels = compile_library(cpus.home / "libaes.so", source, "-maes")
    # As in Abseil, the result is passed on in an object, so its reader looks like no dispatcher.
    source = """float mix(float);
    __attribute__((noinline)) void start(int* has_aes) { *has_aes = %s; }
    __attribute__((noinline)) void use(int* has_aes, float a) { if (*has_aes) mix(a); }
    float multiply_add(float a, float b, float c) {
        int has_aes;
        start(&has_aes), use(&has_aes, a);
        return a * b + c;
    }""" % ('__builtin_cpu_supports("aes")' if asks else "1")
    user = compile_library(cpus.home / "libuser.so", source, kernels)
    run("cc", "-x", "c", "-", "-x", "none", user, "-o", cpus.home / "caller", stdin=CALLER)
    done = cpus.run("prlimit", "--core=0", qemu, "-cpu", "Nehalem", "./caller", status=None)
    assert done.returncode == (0 if asks else -4)
    cpus.tfhpc("check", user, "--node", "Nehalem", status=0 if asks else 1)


def test_a_newer_glibc_is_a_reason(site):
    site.add_node("old", AVX2, glibc="2.12")
    source = "#include <sys/random.h>\nlong f(void* p) { return getrandom(p, 1, 0); }"
    answer = site.json("check", compile_library(site.home / "lib.so", source), status=1)
    assert answer["nodes"][0]["reasons"] == ["has glibc 2.12, not 2.25 or later"]


def test_a_wheel_gives_its_evidence(cpus):
    done = cpus.tfhpc("check", kernel_wheel(cpus.home, "haswell"), "--group", "avx", status=1)
    assert "thing/kernel.so: vfmadd" in done.stdout
    assert "lacks FMA" in done.stdout and "Nehalem" not in done.stdout


@pytest.mark.parametrize("member", ["../escaped", "/tmp/escaped", "a/../../escaped"])
def test_no_member_is_written_outside_its_directory(site, member):
    wheel = make_wheel(site.home / "bad.whl", {member: "x"})
    assert "outside its directory" in site.tfhpc("check", wheel, status=2).stderr


def test_a_wheel_that_inflates_past_the_limit_is_refused(site):
    wheel = make_wheel(site.home / "bomb.whl", {})
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("huge", "x")
        archive.getinfo("huge").file_size = 1 << 40
    assert "more than 16 GiB" in site.tfhpc("check", wheel, status=2).stderr


def test_damaged_files_get_an_error_or_a_verdict_and_never_a_crash(site):
    library = compile_library(site.home / "lib.so", GUARDED % "").read_bytes()
    wheel = kernel_wheel(site.home, "haswell").read_bytes()
    damaged = site.home / "damaged"
    for whole in (library, wheel):
        damaged.write_bytes(whole[: len(whole) // 2])
        assert "damaged" in site.tfhpc("check", damaged, status=2).stderr
        chance = random.Random(1)
        for _ in range(100):
            data = bytearray(whole)
            for _ in range(20):
                data[chance.randrange(-2000, 2000) % len(data)] = chance.choice([0, 0x7F, 0xFF])
            damaged.write_bytes(data)
            assert site.tfhpc("check", damaged, status=None).returncode in (0, 1, 2)


def test_damage_to_either_of_two_linked_files_never_crashes_the_check(site):
    kernels = compile_library(site.home / "libfast.so", FAST_IN_A_TABLE + CPU_CHECK)
    user = compile_library(site.home / "libuser.so", CHOICE, kernels)
    chance = random.Random(1)
    for path in (kernels, user):
        whole = path.read_bytes()
        for _ in range(100):
            data = bytearray(whole)
            for _ in range(4):
                data[chance.randrange(-2000, 1500)] = chance.choice([0, 1, 0x7F, 0xFF])
            path.write_bytes(data)
            assert site.tfhpc("check", user, status=None).returncode in (0, 1, 2)
        path.write_bytes(whole)


def many_functions(count, instruction="addps %xmm0, %xmm0"):
    """Vector code that only a table leads to. With 100 functions a library counts as large."""
    function = f"1: .cfi_startproc; {instruction}; ret; .cfi_endproc"
    pointer = ".pushsection .data; .quad 1b; .popsection"
    return f'__asm__(".text; .rept {count}; {function}; {pointer}; .endr");'


@pytest.mark.parametrize("kernels, on_haswell", [(1, "runs"), (30, "unknown")])
def test_avx512_in_a_large_avx_file_is_a_kernel_only_if_it_is_rare(cpus, kernels, on_haswell):
    source = many_functions(110, "vaddps %xmm0, %xmm0, %xmm0") + CPU_CHECK
    source += many_functions(kernels, "vpxord %zmm0, %zmm0, %zmm0")
    library = compile_library(cpus.home / "lib.so", source)
    nodes = cpus.json("check", library, "--node", "Haswell", status=None)["nodes"]
    assert nodes[0]["verdict"] == on_haswell


def test_a_query_may_be_made_through_a_wrapper(cpus, qemu):
    source = """#include <cpuid.h>
    #define APART __attribute__((noipa)) static
    APART void ask(int* has) { int a, b, c, d; __cpuid(1, a, b, c, d); *has = c & bit_AVX; }
    APART void fill(int* has) { *has = 0; ask(has); }
    static %s static %s
    float multiply_add(float a, float b, float c) {
        int has;
        fill(&has);
        float (*volatile chosen)(float, float, float) = has ? fast : slow;
        return chosen(a, b, c);
    }""" % (FAST, SLOW)
    expect_same_as_qemu(cpus, qemu, compile_library(cpus.home / "lib.so", source), "sse2")


@pytest.mark.parametrize("asks", [True, False])
def test_a_large_library_may_ask_another_what_that_stored(cpus, asks):
    stored = CACHED_CPU_CHECK.replace("int quick;", "static int quick;")
    core = stored + "int offers(void) { return quick; } int version(void) { return 1; }"
    core = compile_library(cpus.home / "libcore.so", many_functions(110) + core)
    wide = many_functions(3, "vzeroupper")
    use = f"int offers(), version(); int start() {{ return {'offers' if asks else 'version'}(); }}"
    source = many_functions(110) + wide + use
    user = compile_library(cpus.home / "libuser.so", source, core)
    cpus.tfhpc("check", user, "--node", "Nehalem", status=0 if asks else 1)


@pytest.mark.parametrize("other, status", [("_thing_compat", 0), ("unrelated", 1)])
def test_of_two_builds_in_sibling_packages_the_plainer_counts(cpus, other, status):
    for name, march in (("_thing_fast", "haswell"), (other, "x86-64")):
        (cpus.home / "top" / name).mkdir(parents=True)
        compile_library(cpus.home / "top" / name / "core.so", KERNEL, "-march=" + march)
    cpus.tfhpc("check", "top", status=status)


def test_a_library_that_only_a_variant_links_is_one_too(cpus):
    (cpus.home / "top").mkdir()
    for ending, source in (("", SLOW.replace("slow", "fast")), ("_avx", FAST)):
        library = compile_library(cpus.home / f"libkernels{ending}.so", source)
        compile_library(cpus.home / f"top/_thing{ending}.so", entry("fast(a, b, c)"), library)
    cpus.tfhpc("check", "top")
    (cpus.home / "top/_thing.so").unlink()
    cpus.tfhpc("check", "top", status=1)
