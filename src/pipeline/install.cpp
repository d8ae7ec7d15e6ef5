#include "pipeline/install.hpp"

#include "pipeline/download.hpp"
#include "pipeline/environments.hpp"
#include "site/hardware_tables.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

/// Lists all that has been fetched for a package.
fs::path fetched_list(const Site& site, const InstallRequest& request) {
    return site.downloads() / ("packages-" + request.package.name + ".json");
}

bool serves_all(const InstallPlan& plan) {
    return std::ranges::all_of(plan.kinds, [](const PlannedKind& kind) {
        return kind.why_none.empty() && kind.why_none_on_gpu.empty();
    });
}

/// Plans from the fetched packages if they serve every kind of node, or if conda-forge is out of
/// reach. Otherwise plans from conda-forge.
InstallPlan plan_from_best_channel(const Site& site, const InstallRequest& request,
                                   const std::vector<NodeKind>& kinds) {
    std::optional<InstallPlan> fetched;
    std::string lack;
    if (const auto list = fetched_list(site, request); fs::exists(list)) {
        report_progress("Solving with the packages that were fetched into " +
                        site.downloads().string());
        try {
            Solver solver(site, Solution::load(list));
            fetched = plan_install(site, solver, request, kinds);
            if (serves_all(*fetched)) return *fetched;
        } catch (const InputError& error) {
            lack = std::string(" Among the fetched packages, ") + error.what() + '.';
        }
    }
    try {
        report_progress("Asking conda-forge what each group can run");
        Solver solver(site);
        return plan_install(site, solver, request, kinds);
    } catch (const ChannelUnreachable& error) {
        if (!fetched) throw Error(error.what(), error.hint() + lack);
        report_warning("conda-forge is out of reach, so only the fetched packages count");
        return *fetched;
    }
}

InstallPlan fetch_for_install(const Site& site, const InstallRequest& request,
                              const std::vector<NodeKind>& kinds) {
    Solver solver(site);
    auto plan = plan_install(site, solver, request, kinds);
    const auto level_package = CondaTable::load(site.resources, site.isa()).level_package;
    std::vector<CondaPackage> wanted;
    for (const auto& [solution, platform, needs] : plan.environments) {
        append(wanted, solution.packages);
        // This tiny package has a build for each CPU. All are fetched, since the cluster may have
        // any.
        if (solution.find(level_package) == nullptr) continue;
        append(wanted, solver.search(platform, level_package));
    }
    for (const auto& package : wanted) fetch_download(site, {package.url, {}, package.sha256, {}});

    const auto list = fetched_list(site, request);
    const FileLock lock(site.downloads() / ".lock");
    auto kept = fs::exists(list) ? Solution::load(list) : Solution{};
    for (const auto& package : wanted) {
        std::erase_if(kept.packages,
                      [&](const CondaPackage& other) { return other.sha256 == package.sha256; });
        kept.packages.push_back(package);
    }
    kept.save(list);
    return plan;
}

/// Groups that are not named are listed too, as not wanted, since they count in the choice of a
/// Python.
std::vector<NodeKind> kinds_to_serve(const Site& site, const std::vector<Node>& nodes,
                                     const Strings& groups, const Strings& targets) {
    const auto conda = CondaTable::load(site.resources, site.isa());
    auto grouping = group_nodes(targets.empty() ? nodes : std::vector<Node>{}, site.policy);
    for (const auto& name : targets)
        grouping.groups.push_back(group_for_target(parse_target(name, site.isa()), conda));
    if (grouping.groups.empty())
        throw Error("no ISA level fits any surveyed node", "isa-levels.toml defines the levels.");
    const auto wanted = mapped(groups_named(grouping, groups), &Group::name);
    auto kinds = kinds_of(grouping.groups, site.isa(), conda, load_cuda_table(site.resources));
    for (auto& kind : kinds) kind.is_wanted = wanted.empty() || contains(wanted, kind.group);
    return kinds;
}

}  // namespace

Installation install_package(const Site& site, const InstallArguments& words, const Strings& groups,
                             Publishing publishing) {
    const auto request = InstallRequest::read(words, Packages(site.resources));
    const auto inventory = take_inventory(site);
    const auto plan =
        plan_from_best_channel(site, request, kinds_to_serve(site, inventory.surveyed, groups, {}));
    auto installation = start_install(site, inventory, plan, publishing);
    delete_unused_environments(site);
    return installation;
}

Installation preview_package(const Site& site, const InstallArguments& words,
                             const Strings& groups) {
    const auto request = InstallRequest::read(words, Packages(site.resources));
    const auto kinds = kinds_to_serve(site, nodes_without_saving(site), groups, {});
    return preview_install(site, plan_from_best_channel(site, request, kinds));
}

Installation fetch_package(const Site& site, const InstallArguments& words,
                           const Strings& targets) {
    const auto request = InstallRequest::read(words, Packages(site.resources));
    const auto nodes = targets.empty() ? nodes_without_saving(site) : std::vector<Node>{};
    auto installation = preview_install(
        site, fetch_for_install(site, request, kinds_to_serve(site, nodes, {}, targets)));
    // A target stands for nodes of several systems. It is served if those of one system are.
    std::erase_if(installation.unserved, [&](const Shortfall& one) {
        return !targets.empty() && std::ranges::any_of(installation.builds, [&](const auto& build) {
            return contains(build.groups, one.group);
        });
    });
    return installation;
}

}  // namespace tfhpc
