#include "model/groups.hpp"
#include "model/x86_cpuid.hpp"
#include "testing.hpp"

namespace tfhpc::testing {
namespace {

/// A Haswell's registers.
CpuidDump haswell() {
    CpuidDump dump;
    dump.leaves = {{{0, 0}, {0xF, 0, 0, 0}},
                   {{1, 0}, {0x306F2, 0, 0x7FFEFBFF, 0xBFEBFBFF}},
                   {{7, 0}, {0, 0x37AB, 0, 0}},
                   {{0x80000000, 0}, {0x80000008, 0, 0, 0}},
                   {{0x80000001, 0}, {0, 0, 0x21, 0x2C100800}}};
    dump.xcr0 = 7;
    return dump;
}

std::string level_of(const CpuidDump& dump) {
    auto node = node_of("n", "sse2");
    node.features = usable_features(dump);
    return shipped_levels().highest_on(node)->name;
}

}  // namespace

TEST_CASE("a feature counts only if the system can use it") {
    auto dump = haswell();
    CHECK(level_of(dump) == "avx2");
    SECTION("the kernel does not save the wide registers") {
        dump.xcr0 = 3;
        CHECK(level_of(dump) == "sse4");
    }
    SECTION("the kernel has not turned XSAVE on") {
        dump.leaves[{1, 0}][2] &= ~(1U << 27U);
        CHECK(level_of(dump) == "sse4");
    }
    SECTION("a leaf lies beyond the CPU's last") {
        dump.leaves[{0, 0}][0] = 6;
        CHECK(level_of(dump) == "avx");
    }
    SECTION("AVX-512 needs register state of its own") {
        dump.leaves[{7, 0}][1] |= 0xD0030000;
        CHECK(level_of(dump) == "avx2");
        dump.xcr0 = 0xE7;
        CHECK(level_of(dump) == "avx512");
    }
}

TEST_CASE("fit names each reason why a binary does not run") {
    auto needs = shipped_levels().named("avx").requirements();
    CHECK(fit(needs, node_of("n", "avx2")).verdict() == std::string("runs"));
    needs.glibc = Version::parse("2.28");
    CHECK(fit(needs, node_of("n", "sse4")).reasons() ==
          Strings{"lacks AVX (flag avx)", "has glibc 2.17, not 2.28 or later"});
    CHECK(fit(needs, node_of("n", "avx", {}, "")).verdict() == std::string("unknown"));
    needs.arch = "aarch64";
    CHECK(fit(needs, node_of("n", "avx512")).reasons() == Strings{"is x86_64, not aarch64"});
}

TEST_CASE("a feature that may be needed makes the verdict unknown only where it is missing") {
    auto needs = shipped_levels().named("sse2").requirements();
    needs.uncertain["avx2"] = "evidence";
    CHECK(fit(needs, node_of("n", "avx")).verdict() == std::string("unknown"));
    CHECK(fit(needs, node_of("n", "avx2")).verdict() == std::string("runs"));
}

TEST_CASE("a binary's level is the lowest that covers it") {
    const auto lowest = [](const Features& features) {
        auto needs = shipped_levels().named("sse2").requirements();
        needs.features = features;
        return shipped_levels().lowest_for(needs)->name;
    };
    CHECK(lowest({}) == "sse2");
    CHECK(lowest({"pni", "fma"}) == "avx2");
    CHECK(lowest({"sse4_2", "aes"}) == "sse4");
}

TEST_CASE("targets are read and written") {
    const auto& levels = shipped_levels();
    CHECK(parse_target("AVX-sm120-sm35-sm35", levels).name() == "avx-sm35-sm120");
    CHECK(parse_target("avx2-sm70", levels).capabilities.at(0).text() == "7.0");
    CHECK(error_of([&] { parse_target("avx3", levels); }) == Mentions{"avx2, avx512"});
    for (const char* bad : {"avx-", "avx-sm7", "avx-70", "avx-sm7.0"}) {
        CHECK(error_of([&] { parse_target(bad, levels); }) == Mentions{"not a GPU capability"});
    }
}

TEST_CASE("groups split by level and GPU, and a mixed partition gets its safe level") {
    auto gpu = node_of("g1", "avx2", {"gpu"});
    gpu.gpus = {{"K80", Version::parse("3.7")}, {"K80", Version::parse("3.7")}};
    auto foreign = node_of("s1", "sse2");
    foreign.arch = "sparc";
    const auto grouping =
        group_nodes({node_of("n10", "avx2", {"batch"}), gpu, foreign,
                     node_of("n9", "avx2", {"batch"}), node_of("n1", "avx", {"batch"})},
                    policy_of());
    REQUIRE(grouping.groups.size() == 3);
    CHECK(names_of(grouping.groups[1].nodes) == Strings{"n9", "n10"});
    CHECK(grouping.groups[2].target.name() == "avx2-sm37");
    REQUIRE(grouping.mixed_partitions.size() == 1);
    CHECK(grouping.mixed_partitions[0].name == "batch");
    CHECK(grouping.mixed_partitions[0].safe_build == "avx");
    CHECK(names_of(grouping.ungrouped) == Strings{"s1"});
}

}  // namespace tfhpc::testing
