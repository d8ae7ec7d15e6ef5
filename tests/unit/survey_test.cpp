#include "scheduler/group_overview.hpp"
#include "site/selection.hpp"
#include "survey/cluster.hpp"
#include "testing.hpp"

namespace tfhpc::testing {

namespace {

/// Two kinds of node. Of the first kind, only a2 is idle.
Cluster two_kinds() {
    Cluster kinds{{{"a1", {"old"}, "up"}, {"a2", {"old"}, "up"}, {"b1", {"new"}, "up"}},
                  {{"old", true, true, {}}, {"new", false, true, {}}}};
    for (auto& node : kinds.nodes) node.kind = node.name.substr(0, 1);
    kinds.nodes[0].idle = false;
    return kinds;
}

Strings names_in_cluster(const std::vector<ClusterNode>& nodes) {
    return mapped(nodes, &ClusterNode::name);
}

}  // namespace

TEST_CASE("--nodes and --partition each narrow a survey") {
    CHECK(names_in_cluster(chosen_nodes(two_kinds(), {.partition = "old"})) == Strings{"a1", "a2"});
    CHECK(names_in_cluster(chosen_nodes(two_kinds(), {.partition = "old", .nodes = "a2,b1"})) ==
          Strings{"a2"});
    CHECK(error_of([] { chosen_nodes(two_kinds(), {.partition = "new", .nodes = "a1"}); }) ==
          Mentions{"no node matches"});
    CHECK(error_of([] { chosen_nodes(two_kinds(), {.nodes = "c1"}); }) ==
          Mentions{"It has a[1-2],b1"});
}

TEST_CASE("a sample takes an idle node of each kind that has no survey yet") {
    const auto nodes = two_kinds().nodes;
    CHECK(names_in_cluster(nodes_to_probe(nodes, {}, true)) == Strings{"a2", "b1"});
    const SurveyResults seen{{{"a1", {node_of("a1", "avx")}}}};
    CHECK(names_in_cluster(nodes_to_probe(nodes, seen, true)) == Strings{"b1"});
    CHECK(names_in_cluster(nodes_to_probe(nodes, seen, false)) == Strings{"a2", "b1"});
}

TEST_CASE("a new survey keeps the partitions of the last, and tells what changed") {
    const TemporaryDirectory root;
    const auto site = site_at(root.path());
    site.save_node(node_of("n1", "avx", {"batch"}));
    const auto [node, changes] = compare_with_record(site, node_of("n1", "avx", {}, "2.28"));
    CHECK(node.partitions == Strings{"batch"});
    CHECK(changes == Strings{"glibc: 2.17 -> 2.28"});
    CHECK(forget_nodes(site, "n[1-2]") == Strings{"n1"});
    CHECK(error_of([&] { forget_nodes(site, "n1"); }) == Mentions{"is not surveyed"});
}

TEST_CASE("the overview of groups names what only Slurm or only the survey knows") {
    const auto overview =
        GroupOverview::of({node_of("a1", "sse4"), node_of("b1", "avx2"), node_of("gone", "avx2")},
                          policy_of({"avx"}), two_kinds());
    CHECK(overview.not_surveyed == Strings{"a2"});
    CHECK(overview.unknown_to_slurm == Strings{"gone"});
    CHECK(overview.without_build == Strings{"a1"});
    CHECK(overview.builds.at("avx2").at("avx") == Strings{"b1", "gone"});
}

TEST_CASE("what is built is what was named, else the site's targets, else one for each group") {
    const std::vector nodes{node_of("n1", "sse4"), node_of("n2", "avx2")};
    const auto built = [&](const Strings& listed, const Strings& groups, const Strings& targets) {
        return mapped(targets_to_build(policy_of(listed), nodes, groups, targets), &Target::name);
    };
    CHECK(built({}, {}, {}) == Strings{"sse4", "avx2"});
    CHECK(built({"avx"}, {}, {}) == Strings{"avx"});
    CHECK(built({"avx"}, {"avx2"}, {}) == Strings{"avx"});
    CHECK(built({}, {"sse4"}, {"avx512-sm80"}) == Strings{"sse4", "avx512-sm80"});
}

}  // namespace tfhpc::testing
