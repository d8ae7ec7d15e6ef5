#include "site/module_facts.hpp"

namespace tfhpc {
namespace {

std::string gpus_served_by(const Builds& builds) {
    std::set<Version> releases;
    std::set<Version> capabilities;
    for (const auto* build : filtered(builds, &PublishedBuild::serves_gpus)) {
        if (build->needs.cuda) releases.insert(*build->needs.cuda);
        const auto& own = build->name.target.capabilities;
        capabilities.insert(own.begin(), own.end());
    }
    if (capabilities.empty()) return "";
    return (releases.empty() ? "CUDA" : "CUDA " + join(mapped(releases, &Version::text), " or ")) +
           ", compute capability " + in_words(mapped(capabilities, &Version::text));
}

}  // namespace

std::string ModuleFacts::where(std::size_t most_named) const {
    Strings whole;
    Strings parts;
    for (const auto& [name, reach] : partitions) {
        if (reach.running == 0) continue;
        if (!name.empty() && reach.running == reach.nodes) {
            whole.push_back(name);
        } else if (!name.empty()) {
            parts.push_back(name);
        } else if (partitions.size() == 1) {
            return std::to_string(reach.running) + " of " + counted(reach.nodes, "node");
        }
    }
    for (auto* names : {&whole, &parts}) {
        if (names->size() > most_named) *names = {counted(names->size(), "partition")};
    }
    for (const auto& name : parts) whole.push_back("part of " + name);
    return in_words(whole);
}

ModuleDescriber::ModuleDescriber(SiteLayout site, const Catalog& catalog,
                                 const std::vector<Node>& nodes)
    : site_(std::move(site)),
      kinds_(sort_into_kinds(catalog, nodes)),
      versions_(split_by_version(catalog)) {
    for (const auto& build : catalog.builds) {
        for (const auto& module : build.name.modules())
            version_of_[module] = build.name.version_module();
    }
}

Distributions ModuleDescriber::packages_of(const PublishedBuild& build) {
    Strings path;
    if (build.directory) path.push_back(site_.root / *build.directory);
    if (const auto found = build.base.search_paths.find("PYTHONPATH");
        found != build.base.search_paths.end())
        append(path, split(found->second, ':'));
    path.push_back(build.base.site_packages);
    Distributions all;
    for (const auto& directory : path) {
        const auto [listed, is_new] = listed_.try_emplace(directory);
        try {
            if (is_new) listed->second = distributions_in(directory);
        } catch (const Error&) {
            continue;  // an environment that cannot be read is for `doctor` to report
        }
        all.insert(listed->second.begin(), listed->second.end());
    }
    return all;
}

ModuleFacts ModuleDescriber::describe(const std::string& module) {
    if (!version_of_.contains(module)) return {};
    const auto& version = versions_.at(version_of_.at(module));
    const auto builds = version.builds_of(module);
    ModuleFacts facts{.gpus = gpus_served_by(builds)};
    std::map<std::string, Strings> versions;
    for (const auto* build : builds) {
        add_once(facts.pythons, build->base.python_version().text());
        for (const auto& [name, number] : packages_of(*build)) {
            auto& numbers = versions[name];
            if (number) add_once(numbers, *number);
        }
    }
    for (const auto& [name, numbers] : versions) facts.packages[name] = join(numbers, " or ");
    for (const auto& kind : kinds_) {
        const auto& offer = facts.offers.emplace_back(offer_on(version, module, kind.sample));
        for (const auto& [name, nodes] : kind.partitions) {
            facts.partitions[name].nodes += nodes.size();
            if (offer.is_sure) facts.partitions[name].running += nodes.size();
        }
    }
    return facts;
}

}  // namespace tfhpc
