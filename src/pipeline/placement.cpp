#include "pipeline/placement.hpp"

#include <map>
#include <set>

#include "model/json.hpp"
#include "support/error.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

std::vector<Node> able_to_run(const Requirements& needs, const std::vector<Node>& nodes) {
    return filtered(nodes, [&](const Node& node) { return !fit(needs, node).is_blocked(); });
}

bool is_less_capable(const Node& a, const Node& b) {
    return a.features.size() < b.features.size();
}

Strings as_capable_as(const Node& model, const std::vector<Node>& nodes) {
    return names_of(filtered(
        nodes, [&](const Node& node) { return node.features.size() == model.features.size(); }));
}

}  // namespace

std::optional<Version> oldest_glibc(const std::vector<Node>& nodes) {
    std::optional<Version> oldest;
    for (const auto& node : nodes) {
        if (node.glibc && (!oldest || node.glibc < oldest)) oldest = node.glibc;
    }
    return oldest;
}

Node least_node_of(const Target& target, const std::optional<Version>& glibc) {
    Node node;
    node.arch = target.level.arch;
    node.features = target.level.features;
    node.gpus.emplace();
    for (const auto& capability : target.capabilities) node.gpus->push_back({"", capability});
    node.glibc = glibc;
    return node;
}

const Node* Kinds::of(const Node& node) {
    Node kind;
    kind.arch = node.arch;
    kind.features = node.features;
    kind.os = node.os;
    kind.glibc = node.glibc;
    kind.glibcxx = node.glibcxx;
    kind.cxxabi = node.cxxabi;
    kind.gpu_driver = node.gpu_driver;
    kind.cuda_compat = node.cuda_compat;
    // Whether the survey's job could see the GPUs says nothing of the node.
    kind.gpu_status = node.gpu_status == GpuStatus::broken ? GpuStatus::broken : GpuStatus::none;
    if (node.gpus) {
        std::map<std::optional<Version>, Gpu> sorts;
        for (const auto& gpu : filtered(*node.gpus, &Gpu::is_cuda)) sorts[gpu.capability] = gpu;
        kind.gpus = mapped(sorts, [](const auto& entry) { return entry.second; });
    }
    // The driver and the PCI bus have different names for one GPU.
    auto key = Json(kind);
    for (auto& gpu : key.at("gpus")) gpu.erase("name");
    return &known_.try_emplace(json_text(key), std::move(kind)).first->second;
}

BuildPlace place_build(const Requirements& needs, const std::optional<Version>& glibc_limit,
                       const std::vector<Node>& nodes, const Strings& named) {
    const auto allowed = filtered(
        nodes, [&](const Node& node) { return named.empty() || contains(named, node.name); });
    if (allowed.empty()) {
        throw Error(named.empty() ? "the scheduler has none of the surveyed nodes"
                                  : "none of build.nodes in site.toml (" +
                                        compress_hostlist(named) + ") has been surveyed",
                    "Run `tfhpc survey --cluster`.");
    }
    auto able = able_to_run(needs, allowed);
    if (able.empty()) {
        const auto& best = *std::ranges::max_element(allowed, is_less_capable);
        throw Error("no build node can run it: " + best.name + ' ' + fit(needs, best).why(),
                    named.empty() ? "A build runs its own output, so it needs such a node."
                                  : "Add one that can to build.nodes in site.toml.");
    }
    if (!named.empty()) return {names_of(able)};
    // What is linked on a newer system may not load on an older one.
    const auto limit = std::max(glibc_limit, oldest_glibc(able));
    able = filtered(able, [&](const Node& node) { return node.glibc <= limit; });
    auto first = filtered(able, [](const Node& node) { return !node.gpus || node.gpus->empty(); });
    if (first.empty()) first = able;
    BuildPlace place{as_capable_as(*std::ranges::max_element(first, is_less_capable), first)};
    const std::set best(place.best.begin(), place.best.end());
    place.others = filtered(names_of(able), [&](const auto& name) { return !best.contains(name); });
    return place;
}

std::vector<Node> own_nodes(const Target& target, const std::vector<Node>& nodes,
                            const GroupPolicy& policy) {
    return filtered(policy.served_by(target.level, nodes),
                    [&](const Node& node) { return fit(target.requirements(), node).runs(); });
}

std::vector<Strings> place_proofs(const Target& target, const Requirements& needs,
                                  const std::vector<Node>& nodes, const GroupPolicy& policy) {
    return place_proofs(target, needs, nodes, own_nodes(target, nodes, policy), policy.isa);
}

std::vector<Strings> place_proofs(const Target& target, const Requirements& needs,
                                  const std::vector<Node>& nodes, const std::vector<Node>& own,
                                  const IsaTable& isa) {
    const bool uses_gpus = !target.capabilities.empty();
    const auto able = filtered(nodes, [&](const Node& node) {
        if (!uses_gpus)
            return !fit(needs, needs.needs_driver ? node : node.without_gpus()).is_blocked();
        return node.gpu_status != GpuStatus::broken && !fit(needs, node).is_blocked() &&
               fit(target.requirements(), node).runs();
    });
    std::set<std::string> own_names;
    for (const auto& node : own) own_names.insert(node.name);
    std::map<Strings, Strings> by_system;
    for (const auto& node : able) {
        if (!own_names.contains(node.name)) continue;
        const auto* level = isa.highest_on(node);
        Strings system{node.glibc.value_or(Version()).text(), node.os.value_or(""),
                       node.glibcxx.value_or(Version()).text(),
                       level != nullptr ? level->name : ""};
        if (uses_gpus)
            append(system, {node.gpu_driver.value_or(""),
                            Target{target.level, node.capabilities()}.name()});
        by_system[system].push_back(node.name);
    }
    std::vector<Strings> places;
    for (const auto& entry : by_system) places.push_back(entry.second);
    if (places.empty() && !able.empty()) {
        places.push_back(as_capable_as(*std::ranges::min_element(able, is_less_capable), able));
    }
    return places;
}

}  // namespace tfhpc
