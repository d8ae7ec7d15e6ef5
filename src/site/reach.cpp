#include "site/reach.hpp"

#include <tuple>

#include "model/choice.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

/// All that `fit` and `GroupPolicy::group_of` read of a node, and its GPUs' names.
auto traits_of(const Node& node) {
    std::set<std::tuple<std::string, std::string, std::optional<Version>, std::optional<bool>>>
        gpus;
    for (const auto& gpu : node.gpus.value_or(std::vector<Gpu>{}))
        gpus.emplace(gpu.name, gpu.vendor, gpu.capability, gpu.is_for_data_centres);
    return std::tuple(node.arch, node.microarch, join(node.features, " "), node.glibc, node.glibcxx,
                      node.cxxabi, node.gpus.has_value(), gpus, node.gpu_status, node.gpu_driver,
                      node.cuda_compat);
}

}  // namespace

std::vector<AlikeNodes> sort_into_kinds(const Catalog& catalog, const std::vector<Node>& nodes) {
    std::map<std::string, Strings> withdrawn;
    for (const auto& build : catalog.builds) {
        for (const auto& node : build.withdrawn_from)
            withdrawn[node].push_back(build.name.module());
    }
    std::vector<AlikeNodes> kinds;
    std::map<std::pair<decltype(traits_of(Node{})), Strings>, std::size_t> known;
    for (const auto& node : nodes) {
        const auto [found, is_new] =
            known.try_emplace({traits_of(node), withdrawn[node.name]}, kinds.size());
        if (is_new) kinds.push_back({node});
        auto& kind = kinds[found->second];
        kind.names.push_back(node.name);
        for (const auto& name : node.partitions) kind.partitions[name].push_back(node.name);
        if (node.partitions.empty()) kind.partitions[""].push_back(node.name);
    }
    return kinds;
}

std::map<std::string, Catalog> split_by_version(const Catalog& catalog) {
    std::map<std::string, Catalog> versions;
    for (const auto& build : catalog.builds) {
        auto& version = versions[build.name.version_module()];
        version.levels = catalog.levels;
        version.builds.push_back(build);
    }
    return versions;
}

Offer offer_on(const Catalog& catalog, const std::string& module, const Node& node) {
    if (const auto choice = choose(catalog, module, node); choice.build != nullptr) {
        return {choice.build->name.variant(), choice.is_sure(), choice.uses_gpus,
                choice.is_sure() ? "" : choice.fit.why()};
    }
    auto all = catalog.builds_of(module);
    if (all.empty()) return {};
    // The build that asks least of such a node tells best what it lacks.
    std::ranges::stable_sort(all, {}, [&](const auto* one) {
        return std::pair(one->needs.arch == node.arch, !one->needs.needs_driver);
    });
    return {.why = fit(*all.back(), node).why()};
}

Strings nodes_without_a_build(const Catalog& catalog, const std::vector<Node>& nodes) {
    auto versions = split_by_version(catalog);
    std::erase_if(versions, [](const auto& one) { return !one.second.is_released(one.first); });
    if (versions.empty()) return {};
    Strings names;
    for (const auto& kind : sort_into_kinds(catalog, nodes)) {
        if (std::ranges::all_of(versions, [&](const auto& version) {
                return offer_on(version.second, version.first, kind.sample).build.empty();
            }))
            append(names, kind.names);
    }
    std::ranges::sort(names, natural_less);
    return names;
}

std::string short_hostlist(Strings names, std::size_t width) {
    if (auto whole = compress_hostlist(names); whole.size() <= width || names.size() < 2)
        return whole;
    std::ranges::sort(names, natural_less);
    const auto with_first = [&](std::size_t count) {
        const auto end = names.begin() + static_cast<std::ptrdiff_t>(count);
        return compress_hostlist({names.begin(), end}) + " and " +
               std::to_string(names.size() - count) + " more";
    };
    std::size_t fits = 1;
    for (auto too_many = names.size(); fits + 1 < too_many;) {
        const auto middle = (fits + too_many) / 2;
        (with_first(middle).size() <= width ? fits : too_many) = middle;
    }
    return with_first(fits);
}

}  // namespace tfhpc
