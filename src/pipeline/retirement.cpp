#include "pipeline/retirement.hpp"

#include "pipeline/environments.hpp"
#include "pipeline/record.hpp"
#include "scheduler/queued_jobs.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"

namespace tfhpc {
namespace {

/// Jobs with a lower id were submitted before the removal, and may still use the build. Without the
/// controller, a job's age is judged by when it loaded its module.
std::optional<std::int64_t> next_slurm_job(const Site& site) {
    try {
        // A command that has waited for jobs holds an older picture of the cluster.
        auto afresh = site;
        afresh.schedulers.clear();
        return site.uses_slurm() ? afresh.slurm().cluster().next_job : std::nullopt;
    } catch (const Error& error) {
        report_warning(std::string(error.what()) + ", so queued jobs cannot be told from new ones");
        return std::nullopt;
    }
}

/// What keeps a build beyond its grace, if anything. `queue` is filled at the first need.
std::optional<std::string> reason_to_keep(const Site& site, const Catalog& catalog,
                                          const RetiredBuild& retired,
                                          std::optional<std::vector<QueuedJob>>& queue) {
    if (!retired.next_job || !site.uses_slurm()) return std::nullopt;
    try {
        const auto last = std::ranges::max(mapped(catalog.retired, &RetiredBuild::next_job));
        if (!queue) queue = queued_jobs(site.environment, last);
    } catch (const Error& error) {
        return error.what();
    }
    const auto names = names_that_reach(catalog, {retired.build.name});
    for (const auto& job : *queue) {
        if (parse_count(job.id) < retired.next_job && job.loads_one_of(names))
            return "job " + job.id + " still needs them";
    }
    return std::nullopt;
}

}  // namespace

void retire_builds(const Site& site, Catalog& catalog, const Strings& builds,
                   const std::string& removed_as) {
    const auto next_job = builds.empty() ? std::nullopt : next_slurm_job(site);
    for (const auto& build : builds) {
        if (catalog.retire(build, std::time(nullptr), next_job))
            catalog.retired.back().removed_as = removed_as;
    }
}

void retire_due_builds(const Site& site, Catalog& catalog) {
    std::map<std::string, Strings> due;
    for (const auto& build : catalog.builds) {
        if (!has_come(build.ends_on)) continue;
        const auto version = build.name.version_module();
        const bool is_whole = catalog.end_of(version) == build.ends_on;
        due[is_whole ? version : build.name.module()].push_back(build.name.module());
    }
    for (const auto& [module, builds] : due) {
        retire_builds(site, catalog, builds, module);
        report_progress("Removing " + module + ", since its end date has come");
    }
}

Strings names_that_reach(const Catalog& catalog, const std::vector<BuildName>& builds) {
    Strings names;
    for (const auto& build : builds) {
        for (const auto& module : build.modules()) add_once(names, module);
    }
    for (const auto& [alias, module] : catalog.aliases(true)) {
        if (contains(names, module)) names.push_back(alias);
    }
    return names;
}

std::vector<PublishedBuild> take_expired_builds(const Site& site, Catalog& catalog) {
    std::optional<std::vector<QueuedJob>> queue;
    std::vector<PublishedBuild> expired;
    std::vector<RetiredBuild> kept;
    for (const auto& retired : catalog.retired) {
        // Builds that go together are a second apart in the index, which may lie in the future.
        const auto age = std::max<std::int64_t>(0, std::time(nullptr) - retired.since);
        if (age < site.config.build.grace_seconds) {
            kept.push_back(retired);
        } else if (const auto reason = reason_to_keep(site, catalog, retired, queue)) {
            report_progress("The files of " + retired.build.name.module() + " stay: " + *reason);
            kept.push_back(retired);
        } else {
            expired.push_back(retired.build);
        }
    }
    catalog.retired = kept;
    return expired;
}

void delete_expired_files(const Site& site, const Catalog& catalog,
                          const std::vector<PublishedBuild>& expired) {
    for (const auto& build : expired) {
        const auto attempts = attempts_directory(site.layout, build.name);
        // An imported environment is not the site's to delete, but its record is.
        if (build.directory) {
            const auto attempt =
                (site.layout.root / *build.directory).lexically_normal().parent_path();
            if (attempt.parent_path() == attempts && !has_newer_record(attempt))
                remove_atomically(attempt);
        } else if (std::ranges::none_of(catalog.builds_with_retired(build.name.module()),
                                        [&](auto* one) { return one->has_the_files_of(build); })) {
            for (const auto& record : load_attempts(attempts)) {
                if (!record.is_active() && record.entry.has_the_files_of(build))
                    remove_atomically(record.directory);
            }
        }
    }
    if (!expired.empty()) delete_unused_environments(site);
}

}  // namespace tfhpc
