#include "pipeline/releases.hpp"

#include <ctime>

#include "model/choice.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/step.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"

namespace tfhpc {
namespace {

/// Jobs with a lower id were submitted before the removal, and may still use the build. Without the
/// controller, a job's age is judged by when it loaded its module.
std::optional<std::int64_t> next_slurm_job(const Site& site) {
    try {
        return site.uses_slurm() ? site.slurm().cluster().next_job : std::nullopt;
    } catch (const Error& error) {
        report_warning(std::string(error.what()) +
                       ", so jobs that are still queued lose the build");
        return std::nullopt;
    }
}

/// The index knows a build even if its record is damaged.
BuildName name_of_build(const Site& site, const std::string& module) {
    for (const auto& build : site.catalog().builds) {
        if (build.name.module() == module) return build.name;
    }
    return find_build(site, module).entry.name;
}

}  // namespace

Promotion promote_in(Catalog& catalog, const std::string& module, bool is_default,
                     const std::vector<Node>& nodes) {
    const auto name = catalog.builds_of(catalog.resolve(module)).front()->name;
    auto& series = catalog.series_of(name);
    const auto previous = std::exchange(series.version, name.version);
    Promotion promotion{series, previous};
    for (const auto& node : nodes) {
        if (choose(catalog, name.package + '/' + previous, node).is_sure() &&
            !choose(catalog, name.version_module(), node).is_sure())
            promotion.lost_nodes.push_back(node.name);
    }
    if (is_default) catalog.set_default(name);
    return promotion;
}

Promotion promote_module(const Site& site, const std::string& module, bool is_default) {
    static_cast<void>(
        site.catalog().resolve(module));  // refuses a wrong name before the site is touched
    Promotion promotion;
    change_published(site, [&](Catalog& catalog) {
        promotion = promote_in(catalog, module, is_default, site.nodes());
    });
    return promotion;
}

Removal remove_build(const Site& site, const std::string& module) {
    const auto name = name_of_build(site, module);
    const auto attempts = attempts_directory(site.layout, name);
    const FileLock lock(attempts / ".lock");
    for (const auto& attempt : attempts_to_change(attempts)) cancel_build(site, attempt.directory);
    Removal removal{name};
    const auto next_job =
        site.catalog().find(name) != nullptr ? next_slurm_job(site) : std::nullopt;
    change_published(site, [&](Catalog& catalog) {
        removal.was_published = catalog.retire(name.module(), std::time(nullptr), next_job);
        if (removal.was_published && catalog.series_of(name).version == name.version &&
            catalog.builds_of(name.version_module()).empty())
            removal.emptied = catalog.series_of(name);
    });
    for (auto& attempt : load_attempts(attempts)) {
        remove_atomically(attempt.cache());
        attempt.state = BuildState::removed;
        attempt.detail = "its files stay for jobs that are running";
        attempt.save();
    }
    remove_stray_attempts(attempts, site.layout, site.catalog());
    delete_unused_environments(site);
    return removal;
}

}  // namespace tfhpc
