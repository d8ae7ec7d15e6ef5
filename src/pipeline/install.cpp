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
                                   const std::vector<NodeKind>& kinds,
                                   const std::vector<Solution>& earlier = {}) {
    std::optional<InstallPlan> fetched;
    std::string lack;
    if (const auto list = fetched_list(site, request); fs::exists(list)) {
        report_progress("Solving with the packages that were fetched into " +
                        site.downloads().string());
        try {
            Solver solver(site, Solution::load(list));
            fetched = plan_install(site, solver, request, kinds, earlier);
            if (serves_all(*fetched)) return *fetched;
        } catch (const InputError& error) {
            lack = std::string(" Among the fetched packages, ") + error.what() + '.';
        }
    }
    try {
        report_progress("Asking conda-forge what each group can run");
        Solver solver(site);
        return plan_install(site, solver, request, kinds, earlier);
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

/// Whether the kind has no environment, or none for its GPUs, where conda-forge may have one.
bool is_left_wanting(const InstallPlan& plan, const PlannedKind& planned) {
    if (planned.candidates.empty()) return planned.why_none.empty();
    return planned.kind.machine.cuda && !plan.request.package.gpu_specs.empty() &&
           !plan.environments[planned.candidates[0]].needs.needs_gpu;
}

}  // namespace

InstallPlan plan_package(const Site& site, const InstallRequest& request,
                         const std::vector<Node>& nodes, const Strings& groups,
                         const std::vector<Solution>& earlier) {
    return plan_from_best_channel(site, request, kinds_to_serve(site, nodes, groups, {}), earlier);
}

InstallPlan plan_locked_package(const Site& site, const InstallRequest& request,
                                const std::vector<Node>& nodes, const Strings& groups,
                                std::vector<Solution> locked) {
    const auto kinds = kinds_to_serve(site, nodes, groups, {});
    auto plan = plan_among(site, request, kinds, locked);
    std::vector<std::size_t> places;
    std::vector<NodeKind> wanting;
    for (std::size_t place = 0; place < plan.kinds.size(); ++place) {
        if (!is_left_wanting(plan, plan.kinds[place])) continue;
        places.push_back(place);
        wanting.push_back(plan.kinds[place].kind);
    }
    if (wanting.empty()) return plan;

    std::vector<PlannedKind> answers;
    try {
        const auto solved = plan_from_best_channel(site, request, wanting, locked);
        for (const auto& environment : solved.environments) {
            if (!contains(mapped(locked, &Solution::checksum), environment.solution.checksum()))
                locked.push_back(environment.solution);
        }
        plan = plan_among(site, request, kinds, locked);
        answers = solved.kinds;
    } catch (const Error& error) {
        // The other nodes still get what is locked.
        const auto why = std::string("no locked environment is for it, and ") + error.what();
        for (const auto& kind : wanting)
            answers.push_back({kind, {}, why, kind.machine.cuda ? why : ""});
    }
    for (std::size_t i = 0; i < places.size(); ++i) {
        auto& planned = plan.kinds[places[i]];
        if (planned.candidates.empty()) planned.why_none = answers[i].why_none;
        planned.why_none_on_gpu = answers[i].why_none_on_gpu;
    }
    return plan;
}

Installation install_package(const Site& site, const InstallArguments& words, const Strings& groups,
                             Publishing publishing) {
    const auto request = InstallRequest::read(words, Packages(site.resources));
    const auto inventory = take_inventory(site);
    const auto plan = plan_package(site, request, inventory.surveyed, groups);
    auto installation = start_install(site, inventory, plan, publishing);
    delete_unused_environments(site);
    return installation;
}

Installation preview_package(const Site& site, const InstallArguments& words,
                             const Strings& groups) {
    const auto request = InstallRequest::read(words, Packages(site.resources));
    return preview_install(site, plan_package(site, request, nodes_without_saving(site), groups));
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
