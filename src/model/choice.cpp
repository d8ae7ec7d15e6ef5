#include "model/choice.hpp"

#include <tuple>

#include "model/gpus.hpp"

namespace tfhpc {
namespace {

bool suits(const PublishedBuild& build, const JobContext& job) {
    return (job.python_abi.empty() || build.base.abi == job.python_abi) &&
           (job.bases.empty() || contains(job.bases, build.base.prefix));
}

Choice best_of(const Builds& builds, const Node& node, const JobContext& job) {
    const bool has_gpus = !node.capabilities().empty();
    const auto merit = [&](const Choice& one) {
        return std::tuple(one.fit.runs(), one.build->serves_gpus() == has_gpus,
                          !one.fit.needs_jit());
    };
    Choice best;
    for (const auto* build : builds) {
        if (!suits(*build, job)) continue;
        Choice one{build, fit(*build, node), has_gpus && build->serves_gpus()};
        if (one.fit.is_blocked() || (job.must_use_gpus && !one.uses_gpus)) continue;
        if (best.build == nullptr || merit(best) < merit(one)) best = std::move(one);
    }
    return best;
}

/// A build with no code for the node's GPUs may still compute on its CPU.
Choice choose_among(const Builds& builds, const Node& node, const JobContext& job) {
    auto best = best_of(builds, node, job);
    if (best.is_sure() || job.must_use_gpus || (node.gpus && node.gpus->empty())) return best;
    auto on_cpu = best_of(builds, node.without_gpus(), job);
    return best.build == nullptr || on_cpu.is_sure() ? on_cpu : best;
}

/// A build of the same package that the node can run. The same version is preferred.
const PublishedBuild* other_that_runs(const Catalog& catalog, const BuildName& name,
                                      const Node& node, const JobContext& job) {
    const auto* other = choose(catalog, name.version_module(), node, job).build;
    for (const auto& build : catalog.builds) {
        if (other == nullptr && build.name.package == name.package && !build.is_hidden)
            other = choose(catalog, build.name.version_module(), node, job).build;
    }
    return other;
}

}  // namespace

Fit fit(const PublishedBuild& build, const Node& node) {
    auto found = fit(build.needs, node);
    if (contains(build.withdrawn_from, node.name))
        found.blockers.push_back({"failed the proof of " + build.name.module()});
    return found;
}

bool JobAge::is_older_than(const RetiredBuild& retired) const {
    if (slurm_id && retired.next_job) return slurm_id < retired.next_job;
    return loaded_as_of < retired.since;
}

Choice choose(const Catalog& catalog, const std::string& module, const Node& node,
              const JobContext& job) {
    auto choice = choose_among(catalog.builds_of(module), node, job);
    if (!job.age || choice.build != nullptr) return choice;
    Builds older;
    for (auto one = catalog.retired.rbegin(); one != catalog.retired.rend(); ++one) {
        if (job.age->is_older_than(*one) && one->build.name.has_module(module))
            older.push_back(&one->build);
    }
    catalog.sort_by_merit(older);
    return choose_among(older, node, job);
}

Error refusal(const Catalog& catalog, const std::string& module, const Node& node,
              const JobContext& job) {
    auto on_cpu = job;
    on_cpu.must_use_gpus = false;
    if (choose(catalog, module, node, on_cpu).build != nullptr) {
        const auto why = why_not_on_gpus(catalog, module, node);
        return Error(std::string("this job holds a GPU, and ") + why.what(),
                     why.hint() + "To go on with the CPU, set " + allow_cpu_variable + "=1.");
    }
    auto builds = catalog.builds_of(module);
    std::erase_if(builds, [&](const auto* build) { return !suits(*build, job); });
    std::stable_partition(builds.begin(), builds.end(),
                          [&](const auto* build) { return build->needs.arch != node.arch; });
    const auto cause = builds.empty() ? module + " has been removed"
                                      : module + " cannot run on " + node.name + ": it " +
                                            fit(*builds.back(), node).why();
    const auto& name = catalog.builds_with_retired(module).at(0)->name;
    if (const auto* other = other_that_runs(catalog, name, node, {})) {
        const bool is_ruled_out = other->name.version_module() == module;
        return Error(cause, is_ruled_out
                                ? other->name.module() + " runs here, but not with this " +
                                      "Python and the other loaded modules."
                                : "Load " + other->name.version_module() + ", which runs here.");
    }
    return Error(cause,
                 "No build of " + name.package + " runs here." +
                     (builds.empty() ? ""
                                     : " `tfhpc jobgen --module " + module +
                                           "` writes a job script that keeps off such nodes."));
}

Error why_not_on_gpus(const Catalog& catalog, const std::string& module, const Node& node) {
    if (node.capabilities().empty()) {
        return Error("the driver on " + node.name + " shows none" +
                     (node.warnings.empty() ? "" : " (" + node.warnings[0] + ")"));
    }
    const auto builds = catalog.builds_with_retired(module);
    auto cause = module + " has no build for " + describe_gpus(*node.gpus) + " on " + node.name;
    const auto tried = std::find_if(builds.rbegin(), builds.rend(), [&](const auto* build) {
        return build->name.is_for_gpus() && catalog.find(build->name) == build;
    });
    if (tried != builds.rend()) {
        cause +=
            ": for " + (*tried)->name.target.text() + ", it " +
            ((*tried)->is_held_to_cpu ? "has proved only the CPU code" : fit(**tried, node).why());
    }
    const auto* other = other_that_runs(catalog, builds.at(0)->name, node, {.must_use_gpus = true});
    return Error(cause, other == nullptr
                            ? ""
                            : "Load " + other->name.version_module() + ", which has one. ");
}

}  // namespace tfhpc
