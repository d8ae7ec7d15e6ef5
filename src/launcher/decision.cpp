#include "launcher/decision.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "launcher/command_link.hpp"
#include "launcher/cpu_mask.hpp"
#include "launcher/devices.hpp"
#include "launcher/own_files.hpp"
#include "model/index_file.hpp"
#include "model/index_parts.hpp"
#include "support/json.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

/// The site of a launcher with no module loaded. A site's own copy needs no variable to find it.
SiteLayout site_without_modules(const LauncherOptions& options, const Environment& environment) {
    const auto own = SiteLayout::around_runtime(own_files().python.parent_path());
    return own && !options.site ? *own : locate_site(options.site, environment);
}

/// The site's thread policy, or the default: with no module loaded, there need not be a site.
ThreadPolicy policy_without_modules(const LauncherOptions& options,
                                    const Environment& environment) {
    try {
        const auto site = site_without_modules(options, environment);
        if (const auto settings = IndexParts(site).settings()) return settings->threads;
        Strings ignored;
        if (::access(site.index_file().c_str(), R_OK) != 0) return {};
        return load_index(site, ignored).value_or(Catalog{}).threads;
    } catch (const Error&) {
        return {};
    }
}

/// Whether this machine runs jobs, which a process that came in by ssh cannot tell from variables.
bool is_compute_node(const LauncherOptions& options, const Selections& builds,
                     const Environment& environment) {
    if (was_adopted_by_a_job()) return true;
    const auto site =
        builds.chosen.empty() ? site_without_modules(options, environment) : builds.chosen[0].site;
    const auto record =
        Json::parse(read_start(site.nodes() / (short_host_name() + ".json"), mebibyte).value_or(""),
                    nullptr, false);
    return record.is_object() && !record.value("partitions", Json()).empty();
}

/// The cores that this task's CPUs stand for. A scheduler's CPU may be a core or a thread of one,
/// so the cores are counted in the mask. Tasks that are not bound apart share those of the job.
int cores_of(const CpuBudget& budget, const LauncherOptions& options,
             const Environment& environment) {
    if (const auto stated = positive(environment.text("SLURM_THREADS_PER_CORE")))
        return budget.cpus / *stated;
    if (options.assumed_cpus || budget.cpus == 1) return budget.cpus;
    const int own = cores_among(bound_cpus(), budget.cpus);
    if (budget.tasks == 1) return own;
    const auto shared = permitted_cpus();
    const int all = cores_among(shared, static_cast<int>(shared.size()));
    return all == std::ssize(shared) ? own : std::min(own, all / budget.tasks);
}

/// Whether the Python that the command starts has the build's package in an environment of the
/// user's own. A command that is no Python is taken to start the first on PATH.
bool has_own_copy(const Selection& selection, const Strings& command,
                  const Environment& environment) {
    if (command.empty()) return false;
    const auto name = is_python_name(fs::path(command[0]).filename()) ? command[0] : "python";
    const auto python = contains(name, '/') ? name : environment.find_program(name);
    if (!python) return false;
    auto bases = selection.other_site_packages;
    bases.insert(bases.begin(), selection.build.base.site_packages);  // the likeliest of hundreds
    for (const auto& library : list_directory(python->parent_path() / "../lib")) {
        if (!library.filename().string().starts_with("python")) continue;
        const auto packages = library / "site-packages";
        const auto is_there = [&](const std::string& package) {
            return ::access((packages / package / "__init__.py").c_str(), R_OK) == 0;
        };
        if (std::ranges::any_of(selection.build.imports, is_there) &&
            std::ranges::none_of(bases, [&](auto& base) { return is_same_file(base, packages); }))
            return true;
    }
    return false;
}

/// Chooses the builds for the GPUs that this task keeps.
Selections select_for_task(const LauncherOptions& options, const Environment& environment) {
    Strings warnings;
    const auto devices = devices_of_task(environment, warnings);
    std::optional<Environment> narrowed;
    if (devices) narrowed.emplace(environment).set(devices_variable, *devices);
    auto builds = select_builds(narrowed ? *narrowed : environment, options.python_abi);
    if (devices) builds.variables[devices_variable] = *devices;
    append(builds.warnings, warnings);
    // Looking costs a search of PATH, so the hook's start is spared it where nothing depends on it.
    for (auto& one : builds.chosen) {
        if (one.refusal || one.build.uses_openmp || options.action == LauncherOptions::Action::run)
            one.is_hidden = has_own_copy(one, options.command, environment);
    }
    return builds;
}

}  // namespace

Environment::Variables Decision::variables() const {
    auto all = threads.variables;
    all.insert(builds.variables.begin(), builds.variables.end());
    return all;
}

Strings Decision::names() const {
    Strings all;
    for (const auto& selection : builds.chosen) all.push_back(selection.build.name.module());
    return all;
}

Strings Decision::warnings() const {
    Strings all;
    for (const auto* list :
         {&builds.warnings, &budget.warnings, &threads.warnings, &worker.warnings})
        all.insert(all.end(), list->begin(), list->end());
    return all;
}

Strings Decision::warning_lines() const {
    return mapped(warnings(), [](const auto& warning) { return "tfhpc: warning: " + warning; });
}

std::string Decision::threads_in_words() const {
    Strings sources;
    if (!threads.intra_is_users) sources.push_back(budget.source);
    if (!threads.users_values.empty())
        sources.push_back("you set " + in_words(threads.users_values));
    return fmt::format("{} intra-op and {} inter-op threads ({})", threads.intra, threads.inter,
                       join(sources, "; "));
}

Decision decide(const LauncherOptions& options, const Environment& environment) {
    Decision decision{select_for_task(options, environment), {}, {}};
    const auto& chosen = decision.builds.chosen;
    const auto policy = decision.builds.policy ? *decision.builds.policy
                                               : policy_without_modules(options, environment);
    CpuLimits limits{options.assumed_cpus.value_or(affinity_size())};
    limits.machine = [&] {
        return options.assumed_cpus ? limits.mask : static_cast<int>(permitted_cpus().size());
    };
    if (!options.assumed_cpus) limits.quota = [] { return cgroup_cpu_quota(); };
    limits.is_compute_node = [&] { return is_compute_node(options, decision.builds, environment); };
    limits.on_login_nodes = policy.login_cpus;
    limits.host = short_host_name();
    decision.budget = cpu_budget(environment, limits);

    Workload workload{decision.budget.cpus, cores_of(decision.budget, options, environment)};
    workload.is_confined = is_confined(decision.budget, limits, environment);
    for (auto one = chosen.rbegin(); one != chosen.rend(); ++one) {
        workload.uses_openmp |= one->build.uses_openmp && !one->is_hidden;
        workload.packages.insert(workload.packages.begin(), one->build.threads);
    }
    decision.threads = plan_threads(workload, policy, environment);
    // Only `tfhpc run` sets TF_CONFIG. It changes what an Estimator does, which a plain `srun
    // python` has not asked for.
    if (options.action != LauncherOptions::Action::reply_to_hook && !options.is_independent)
        decision.worker = plan_worker(environment);
    return decision;
}

}  // namespace tfhpc
