// Seeded by RC_PARAMS, which CTest sets.
#include <rapidcheck.h>

#include <algorithm>
#include <random>
#include <set>

#include "model/groups.hpp"
#include "support/hostlist.hpp"
#include "support/process.hpp"
#include "support/quote.hpp"
#include "support/units.hpp"
#include "testing.hpp"

namespace tfhpc::testing {
namespace {

std::string awkward_text() {
    const std::string letters = "ab '\"\\$`(){}[]*?!#%&;|<>~=\n\t\xC3\xA9-019";
    return *rc::gen::container<std::string>(rc::gen::elementOf(letters));
}

std::string output_of(const Strings& command, const std::string& program) {
    return run_program({command, Environment::of_this_process()}, program).output;
}

std::vector<Node> any_nodes() {
    std::vector<Node> nodes;
    for (int count = *rc::gen::inRange(0, 20); count > 0; --count) {
        auto& node = nodes.emplace_back(node_of("n" + std::to_string(count),
                                                *rc::gen::elementOf(shipped_levels().names()),
                                                {*rc::gen::element<std::string>("a", "b")}));
        if (*rc::gen::arbitrary<bool>()) {
            const auto microarch = *rc::gen::elementOf(shipped_levels().microarchs);
            node.arch = microarch.level.arch;
            node.features = microarch.level.features;
            node.microarch = microarch.level.microarch;
        }
        for (int gpus = *rc::gen::inRange(0, 3); gpus > 0; --gpus) {
            if (!node.gpus) node.gpus.emplace();
            node.gpus->push_back(
                {"GPU", Version::parse(*rc::gen::element<std::string>("3.5", "7.0", ""))});
        }
        if (*rc::gen::arbitrary<bool>()) node.features.erase(*rc::gen::elementOf(node.features));
    }
    return nodes;
}

std::map<std::string, Strings> members_of(const Grouping& grouping) {
    std::map<std::string, Strings> members{{"none", names_of(grouping.ungrouped)}};
    for (const auto& group : grouping.groups) members[group.target.name()] = names_of(group.nodes);
    for (const auto& mixed : grouping.mixed_partitions)
        members["safe " + mixed.name] = {mixed.safe_build.value_or("")};
    return members;
}

}  // namespace

TEST_CASE("any text reaches a shell and Lua unchanged") {
    CHECK(rc::check([] {
        const auto text = awkward_text();
        RC_ASSERT(output_of({"bash"}, "printf %s " + shell_word(text)) == text);
        RC_ASSERT(output_of({"bash"}, "printf %s " + bash_word(text)) == text);
        RC_ASSERT(!contains(bash_word(text), '\n'));
        RC_ASSERT(output_of({"lua5.3", "-"}, "io.write(" + lua_string(text) + ")") == text);
    }));
}

TEST_CASE("a compressed host list expands to the same hosts") {
    CHECK(rc::check([] {
        const auto host = rc::gen::apply(
            [](const std::string& stem, const std::string& zeros, int number) {
                return number < 0 ? stem : stem + zeros + std::to_string(number);
            },
            rc::gen::element<std::string>("n", "r1n", "gpu-"),
            rc::gen::element<std::string>("", "0", "00"), rc::gen::inRange(-1, 14));
        const auto names = *rc::gen::container<Strings>(host);
        const auto again = expand_hostlist(compress_hostlist(names));
        RC_ASSERT(std::multiset(again.begin(), again.end()) == [&] {
            const std::set distinct(names.begin(), names.end());
            return std::multiset(distinct.begin(), distinct.end());
        }());
    }));
}

TEST_CASE("a written time or size reads back as itself") {
    CHECK(rc::check([] {
        const auto amount = *rc::gen::inRange<std::int64_t>(1, 1'000'000);
        RC_ASSERT(parse_minutes(format_minutes(amount)).value_or(0) == amount);
        RC_ASSERT(parse_mebibytes(format_mebibytes(amount)).value_or(0) == amount);
    }));
}

TEST_CASE("each node is in one group, runs its target, and order changes nothing") {
    CHECK(rc::check([] {
        auto nodes = any_nodes();
        auto policy = policy_of();
        policy.by_microarch = *rc::gen::arbitrary<bool>();
        const auto grouping = group_nodes(nodes, policy);
        Strings seen = names_of(grouping.ungrouped);
        for (const auto& group : grouping.groups) {
            for (const auto& node : group.nodes) {
                seen.push_back(node.name);
                RC_ASSERT(fit(group.target.requirements(), node).runs());
            }
        }
        const auto names = names_of(nodes);
        RC_ASSERT(std::is_permutation(seen.begin(), seen.end(), names.begin(), names.end()));
        std::shuffle(nodes.begin(), nodes.end(), std::mt19937(*rc::gen::arbitrary<unsigned>()));
        RC_ASSERT(members_of(group_nodes(nodes, policy)) == members_of(grouping));
    }));
}

}  // namespace tfhpc::testing
