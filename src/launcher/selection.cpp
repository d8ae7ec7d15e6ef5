#include "launcher/selection.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "launcher/loading.hpp"
#include "launcher/own_files.hpp"
#include "launcher/this_node.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

template <class Test>
bool any_build(const std::vector<LoadedModule>& modules, Test test) {
    const auto has_one = [&](auto& module) { return std::ranges::any_of(module.builds, test); };
    return std::ranges::any_of(modules, has_one);
}

bool is_for_gpus(const PublishedBuild* build) {
    return build->name.is_for_gpus();
}

/// Describes this node. The driver and libstdc++ are slow to query, so only if the choice needs it.
Node node_as_needed_by(const std::vector<LoadedModule>& modules, const Environment& environment) {
    auto node = this_node(environment);
    const auto depends_on_gpus = [](const PublishedBuild* build) {
        return is_for_gpus(build) || build->needs.needs_driver;
    };
    if (was_granted_a_gpu(environment) || lists_a_gpu(environment) ||
        any_build(modules, depends_on_gpus))
        add_visible_gpus(environment, own_files().helpers / "tfhpc-gpus", node);
    if (any_build(modules, [](auto* build) { return build->needs.system_glibcxx.has_value(); }))
        node.glibcxx = system_libstdcxx("GLIBCXX_");
    if (any_build(modules, [](auto* build) { return build->needs.system_cxxabi.has_value(); }))
        node.cxxabi = system_libstdcxx("CXXABI_");
    return node;
}

/// Drops each module that repeats a package or shares no base with the more recently loaded ones,
/// since only one Python runs. Returns the bases that all remaining modules share.
Strings drop_incompatible(std::vector<LoadedModule>& modules, Strings& warnings) {
    std::vector<LoadedModule> kept{modules[0]};
    auto bases = modules[0].bases();
    for (const auto& one : modules) {
        const auto& package = one.name().package;
        if (std::ranges::any_of(kept, [&](auto& k) { return k.name().package == package; }))
            continue;
        if (auto shared = shared_with(bases, one.bases()); !shared.empty()) {
            bases = std::move(shared);
            kept.push_back(one);
        } else {
            warnings.push_back(one.module + " is left out, since it has another Python than " +
                               modules[0].module);
        }
    }
    modules = std::move(kept);
    return bases;
}

/// The build whose Python to start when no build runs here; the hook then refuses only the import.
/// Of equal candidates it takes the last, which has the lowest level.
const PublishedBuild& fallback_build(const LoadedModule& loaded, const Node& node,
                                     const JobContext& job) {
    const auto rank = [&](const PublishedBuild* build) {
        return std::tuple(build->base.abi == job.python_abi, build->needs.arch == node.arch,
                          contains(job.bases, build->base.prefix),
                          loaded.catalog->find(build->name) == build);
    };
    return **std::max_element(loaded.builds.rbegin(), loaded.builds.rend(),
                              [&](const auto* a, const auto* b) { return rank(a) < rank(b); });
}

/// An imported environment can change under the site. One `stat` tells of a move, and of any
/// package that was added, removed or upgraded. Most such changes do no harm, so they only warn.
void check_imported_base(Selection& selection, Strings& warnings) {
    const auto& build = selection.build;
    if (selection.site.owns(build.base.prefix)) return;
    struct stat status {};
    if (::stat(build.base.site_packages.c_str(), &status) != 0 || contains(build.base.prefix, ':'))
        selection.refusal = fault_of_base(build);
    if (selection.refusal || build.packages_mtime.value_or(status.st_mtime) == status.st_mtime)
        return;
    warnings.push_back("the packages in " + build.base.prefix + " have changed since " +
                       build.name.module() + " was proved. If it fails, ask an admin to run " +
                       "`tfhpc prove " + build.name.version_module() + "`");
}

/// Lmod checks our module's conflicts only as it loads, and not when the other is loaded later.
Strings mixes_of(const std::vector<LoadedModule>& modules, const Environment& environment) {
    Strings mixes;
    for (const auto& other : split(environment.text("LOADEDMODULES"), ':')) {
        if (contains(mapped(modules, &LoadedModule::module), other)) continue;
        const auto is_other = [&](const std::string& name) {
            return other == name || other.starts_with(name + '/');
        };
        for (const auto& one : modules) {
            if (std::ranges::none_of(one.builds.front()->conflicts, is_other)) continue;
            mixes.push_back("the modules " + one.module + " and " + other +
                            " are both loaded, so Python may get a mix of their packages. " +
                            "Unload one of them, as with `module unload " + other + "`");
        }
    }
    return mixes;
}

}  // namespace

std::optional<Error> fault_of_base(const PublishedBuild& build) {
    const auto subject = "the Python of " + build.name.module();
    if (::access(build.base.python.c_str(), F_OK) != 0) {
        return Error(subject + " is gone from " + build.base.python,
                     "Check that this node mounts it, or load another version. An admin can put it "
                     "back, or import it from where it now is.");
    }
    if (!contains(build.base.prefix, ':')) return std::nullopt;
    return Error(subject + " has a colon in its path, " + build.base.python,
                 "Search paths cannot hold that. An admin must make the environment in another "
                 "directory, and import it from there.");
}

Selections select_builds(const Environment& environment, const std::string& python_abi) {
    auto modules = loaded_modules(environment);
    if (modules.empty()) return {};
    Selections result{{}, modules[0].catalog->threads, index_warnings()};
    result.mixes = mixes_of(modules, environment);
    JobContext job{.bases = drop_incompatible(modules, result.warnings),
                   .age = age_of_job(environment)};
    if (any_build(modules, [&](auto* build) { return build->base.abi == python_abi; }))
        job.python_abi = python_abi;
    auto node = node_as_needed_by(modules, environment);
    if (!node.gpus->empty() && sees_gpus_of_others(environment, result.variables))
        node.gpus->clear();
    const bool holds_a_gpu =
        was_granted_a_gpu(environment) || (lists_a_gpu(environment) && !node.gpus->empty());
    const bool some_use_gpus = std::ranges::any_of(modules, [&](const auto& one) {
        return choose(*one.catalog, one.module, node, job).uses_gpus;
    });

    for (const auto& one : modules) {
        const auto& catalog = *one.catalog;
        // A CPU-only module, such as a custom op, is fine if another module uses the GPU.
        bool cpu_will_do = allows_cpu(environment) ||
                           (some_use_gpus && std::ranges::none_of(one.builds, is_for_gpus));
        job.must_use_gpus = holds_a_gpu && !cpu_will_do;
        auto choice = choose(catalog, one.module, node, job);
        if (choice.build == nullptr && job.must_use_gpus &&
            holds_gpus_unasked(environment, result.variables)) {
            cpu_will_do = true;
            job.must_use_gpus = false;
            choice = choose(catalog, one.module, node, job);
        }
        const auto& build =
            choice.build != nullptr ? *choice.build : fallback_build(one, node, job);
        auto& selection = result.chosen.emplace_back(Selection{one.site, one.module, build});
        selection.other_site_packages = one.other_site_packages(build);
        selection.records_use = catalog.records_use;
        if (choice.build == nullptr) {
            selection.refusal = refusal(one.whole_catalog(), one.module, node, job);
        } else if (!choice.is_sure()) {
            result.warnings.push_back(build.name.module() + " may not run on " + node.name +
                                      ": it " + choice.fit.why());
        } else if (!choice.uses_gpus && !cpu_will_do && !node.gpus->empty()) {
            result.warnings.push_back(why_not_on_gpus(catalog, one.module, node).what() +
                                      std::string(", so the CPU is used"));
        }
        if (!selection.refusal) check_imported_base(selection, result.warnings);
        job.bases = {result.chosen[0].build.base.prefix};
    }
    return result;
}

}  // namespace tfhpc
