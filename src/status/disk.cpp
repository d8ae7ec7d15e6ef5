#include "status/disk.hpp"

#include <limits>

#include "pipeline/environments.hpp"
#include "status/sizes.hpp"

namespace tfhpc {
namespace {

/// Those who keep one tree from being deleted.
struct Holders {
    std::string stamp;
    std::set<std::string> versions{};
    std::set<std::size_t> leftovers{};
};

/// A directory's entries, with those that a deletion which was cut short has left.
std::vector<fs::path> directories_with_trash(const fs::path& directory) {
    std::vector<fs::path> found;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(directory, error)) {
        if (!entry.is_symlink(error) && entry.is_directory(error)) found.push_back(entry);
    }
    std::ranges::sort(found);
    return found;
}

std::optional<BuildRecord> record_if_any(const fs::path& attempt) {
    try {
        return BuildRecord::load(attempt);
    } catch (const Error&) {
        return std::nullopt;
    }
}

class Holdings {
public:
    Holdings(const Site& site, const Catalog& catalog, const std::vector<BuildRecord>& latest)
        : site_(site) {
        for (const auto& build : catalog.builds) {
            served_[build.name.module()] = &build;
            for (auto* holders : files_of(build))
                holders->versions.insert(build.name.version_module());
        }
        for (const auto& retired : catalog.retired) add_retired(retired);
        for (const auto& record : latest) latest_[record.directory.parent_path()] = &record;
        for (const auto& package : list_directory(site.layout.builds())) {
            for (const auto& attempts : list_directory(package)) add_attempts(attempts);
        }
        add_unused_environments();
    }

    DiskUse measure() {
        std::vector<Tree> trees;
        std::vector<const Holders*> holders;
        for (const auto& [path, own] : trees_) {
            trees.push_back({path, own.stamp});
            holders.push_back(&own);
        }
        for (const auto& files : measure_trees(site_.layout, trees)) {
            Holders all;
            for (const auto tree : files.trees) {
                all.versions.insert(holders[tree]->versions.begin(), holders[tree]->versions.end());
                all.leftovers.insert(holders[tree]->leftovers.begin(),
                                     holders[tree]->leftovers.end());
            }
            charge(all, files.bytes);
        }
        return use_;
    }

private:
    Holders& tree(const fs::path& path) {
        const auto [found, is_new] = trees_.try_emplace(path);
        if (is_new) found->second.stamp = stamp_of(path);
        return found->second;
    }

    /// An imported environment is not the site's, so it is not among them.
    std::vector<Holders*> files_of(const PublishedBuild& build) {
        std::vector<Holders*> found;
        if (build.directory)
            found.push_back(&tree((site_.layout.root / *build.directory).parent_path()));
        if (site_.layout.owns(build.base.prefix)) found.push_back(&tree(build.base.prefix));
        return found;
    }

    void add_retired(const RetiredBuild& retired) {
        const auto module = retired.build.name.module();
        const bool was_replaced = retired.removed_as.empty() && served_.contains(module);
        retired_[module] = use_.leftovers.size();
        for (auto* holders : files_of(retired.build))
            holders->leftovers.insert(use_.leftovers.size());
        use_.leftovers.push_back({module, was_replaced ? "replaced" : "removed",
                                  Leftover::Freed::after_grace,
                                  retired.since + site_.config.build.grace_seconds});
    }

    /// All attempts at one build that ended in one way are one leftover.
    std::size_t leftover(const std::string& module, const std::string& reason) {
        const auto [found, is_new] = ended_.try_emplace({module, reason}, use_.leftovers.size());
        if (is_new) {
            use_.leftovers.push_back({module, reason,
                                      served_.contains(module) ? Leftover::Freed::with_build
                                                               : Leftover::Freed::on_removal});
        }
        return found->second;
    }

    void add_attempts(const fs::path& attempts) {
        const std::string module = attempts.lexically_relative(site_.layout.builds());
        const auto* latest = latest_.contains(attempts) ? latest_.at(attempts) : nullptr;
        for (const auto& directory : directories_with_trash(attempts)) {
            if (trees_.contains(directory)) continue;
            if (!directory.filename().string().starts_with("cache-")) {
                const bool is_latest = latest != nullptr && latest->directory == directory;
                add_attempt(module, directory, is_latest ? *latest : record_if_any(directory));
            } else if (latest != nullptr && !latest->is_active()) {
                // A compile that is resumed adds to its cache, and ends by saving its record.
                auto& holders = tree(directory);
                holders.stamp += stamp_of(latest->directory);
                holders.leftovers.insert(leftover(module, name_of(latest->state)));
            }
        }
    }

    void add_attempt(const std::string& module, const fs::path& directory,
                     const std::optional<BuildRecord>& record) {
        const auto name = directory.filename().string();
        if (!record) {
            if (!parse_count(name) && !name.starts_with(".trash")) return;
            auto& holders = tree(directory);
            holders.stamp = stamp_of_unfinished(directory);
            holders.leftovers.insert(leftover(module, "unfinished"));
            return;
        }
        bases_of_attempts_.insert(record->entry.base.prefix);
        if (record->is_active()) return;
        const auto* served = served_.contains(module) ? served_.at(module) : nullptr;
        const bool was_served =
            record->state == BuildState::published || record->state == BuildState::removed;
        if (served != nullptr && (was_served || served->has_the_files_of(record->entry))) {
            tree(directory).versions.insert(served->name.version_module());
            return;
        }
        const auto holder = was_served && retired_.contains(module)
                                ? retired_.at(module)
                                : leftover(module, name_of(record->state));
        tree(directory).leftovers.insert(holder);
        const auto& base = record->entry.base.prefix;
        if (record->entry.origin == Origin::installed && !was_served && site_.layout.owns(base))
            tree(base).leftovers.insert(holder);
    }

    void add_unused_environments() {
        for (const auto& prefix : directories_with_trash(site_.layout.bases())) {
            if (!is_named_by_install(prefix) || trees_.contains(prefix) ||
                bases_of_attempts_.contains(prefix))
                continue;
            auto& holders = tree(prefix);
            const bool is_whole = is_installed(prefix);
            if (!is_whole) holders.stamp = stamp_of_unfinished(prefix);
            holders.leftovers.insert(use_.leftovers.size());
            use_.leftovers.push_back({prefix.lexically_relative(site_.layout.root),
                                      is_whole ? "unused" : "unfinished",
                                      Leftover::Freed::after_grace});
        }
    }

    void charge(const Holders& holders, std::int64_t bytes) {
        for (const auto& version : holders.versions) {
            use_.versions[version].bytes += bytes;
            if (holders.versions.size() == 1) use_.versions[version].own_bytes += bytes;
        }
        if (!holders.versions.empty()) {
            use_.served_bytes += bytes;
            return;
        }
        const auto end_of = [&](std::size_t index) {
            const auto& one = use_.leftovers[index];
            return one.freed == Leftover::Freed::after_grace
                       ? one.until.value_or(0)
                       : std::numeric_limits<std::int64_t>::max();
        };
        const auto last = std::ranges::max_element(holders.leftovers, {}, end_of);
        if (last != holders.leftovers.end()) use_.leftovers[*last].bytes += bytes;
    }

    const Site& site_;
    DiskUse use_;
    std::map<fs::path, Holders> trees_;
    std::map<std::string, const PublishedBuild*> served_;
    std::map<fs::path, const BuildRecord*> latest_;  ///< by the directory of the build's attempts
    std::map<std::string, std::size_t> retired_;     ///< each module's latest, among the leftovers
    std::map<std::pair<std::string, std::string>, std::size_t> ended_;
    std::set<fs::path> bases_of_attempts_;
};

}  // namespace

DiskUse measure_disk(const Site& site, const Catalog& catalog,
                     const std::vector<BuildRecord>& latest) {
    return Holdings(site, catalog, latest).measure();
}

}  // namespace tfhpc
