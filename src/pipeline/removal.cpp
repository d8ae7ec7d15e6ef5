#include "pipeline/removal.hpp"

#include "model/choice.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/reserve.hpp"
#include "pipeline/retirement.hpp"
#include "pipeline/step.hpp"
#include "support/dates.hpp"
#include "support/file_lock.hpp"

namespace tfhpc {
namespace {

/// The directories of the builds whose names are, or begin with, this one. Each outlasts its build,
/// for the sake of the lock in it.
std::vector<fs::path> directories_of(const Site& site, const std::string& module) {
    const auto parts = split(module, '/');
    if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name)) return {};
    return filtered(list_directory(site.layout.builds() / parts[0]), [&](const fs::path& path) {
        const std::string name = path.filename();
        return name == parts[1] || name.starts_with(parts[1] + '-');
    });
}

/// Those of them that hold files of an attempt which was cut short before it got a record.
std::vector<fs::path> with_unfinished_attempts(const Site& site, const std::string& module) {
    return filtered(directories_of(site, module), [](const fs::path& attempts) {
        return std::ranges::any_of(list_directory(attempts), [](const fs::path& attempt) {
            return parse_count(attempt.filename().string()) && !fs::exists(attempt / "build.json");
        });
    });
}

/// The builds that `module` names. Other modules than a build's and a version's are refused, since
/// they stand for other builds after each removal.
std::map<std::string, BuildName> builds_named(const Site& site, const Catalog& catalog,
                                              const std::string& module) {
    std::map<std::string, BuildName> found;
    const auto consider = [&](const BuildName& name) {
        if (name.module() == module || name.version_module() == module)
            found.emplace(name.module(), name);
    };
    // The index knows a build even if its record is damaged.
    for (const auto* build : catalog.all_builds()) consider(build->name);
    for (const auto& record : latest_attempts(site.layout)) consider(record.entry.name);
    if (!found.empty()) return found;

    const auto aliases = catalog.aliases();
    const auto meant = catalog.builds_of(aliases.contains(module) ? aliases.at(module) : module);
    if (meant.empty() && !directories_of(site, module).empty()) return {};
    if (meant.empty()) {
        throw InputError(
            "there is no build or version '" + module + "' in " + site.layout.root.string(),
            '`' + site.command({"status"}) + "` lists them.");
    }
    if (fs::exists(site.layout.builds() / module / ".lock")) return {};
    throw InputError(
        module + " is neither one build nor one version",
        "Name the version, " + meant[0]->name.version_module() + ", or one of " +
            in_words(mapped(meant, [](const auto* build) { return build->name.module(); })) + '.');
}

/// tensorflow/1.x-avx is taken for the build that it stands for.
std::string without_series(const Catalog& catalog, const std::string& module) {
    const auto aliases = catalog.aliases(true);
    if (!aliases.contains(module)) return module;
    const auto& meant = aliases.at(module);
    return meant == catalog.builds_with_retired(meant)[0]->name.version_module() ? module : meant;
}

void add_effects(const Site& site, const Catalog& before, Removal& removal) {
    auto after = before;
    for (const auto& build : removal.served) after.retire(build.module(), 0);
    const auto aliases = after.aliases();
    removal.names = filtered(names_that_reach(before, removal.served), [&](const auto& name) {
        return after.builds_of(name).empty() && !aliases.contains(name);
    });
    std::ranges::sort(removal.names, natural_less);

    const auto& name = removal.served[0];
    const auto version = name.version_module();
    for (const auto& node : site.nodes()) {
        const auto* now = choose(before, version, node).build;
        if (now == nullptr || after.find(now->name) != nullptr) continue;
        const bool has_another = choose(after, version, node).build != nullptr;
        (has_another ? removal.moved_nodes : removal.lost_nodes).push_back(node.name);
    }
    removal.successor = after.successor_of(name);
    const auto current = std::ranges::find(before.series, version, &Series::module);
    const bool is_released = before.is_released(version);
    if (is_released && current != before.series.end() && !after.is_released(version))
        removal.emptied = *current;
    removal.undo = {"promote", removal.module};
    if (!is_released || current == before.series.end())
        removal.undo.emplace_back(is_released ? "--keep-current" : "--hidden");
}

/// Marks a build's attempts as removed, and deletes those that no job can use and that `promote`
/// would not bring back.
void close_attempts(const Site& site, const Catalog& before, const BuildName& name) {
    const auto directory = attempts_directory(site.layout, name);
    auto attempts = load_attempts(directory);
    const auto* served = served_attempt(attempts, before);
    for (auto& attempt : attempts) {
        remove_atomically(attempt.cache());
        if (attempt.state == BuildState::removed) continue;
        if (&attempt != served && !attempt.entry.directory) {
            remove_atomically(attempt.directory);
            continue;
        }
        attempt.state = BuildState::removed;
        attempt.detail = "its files stay for jobs that are running or queued";
        attempt.save();
    }
    remove_stray_attempts(directory, site.layout, site.catalog());
}

void remove_now(const Site& site, const Removal& removal) {
    for (const auto& attempts : removal.unfinished) {
        const FileLock lock(attempts / ".lock");
        const auto before = list_directory(attempts);
        remove_stray_attempts(attempts, site.layout, site.catalog());
        if (list_directory(attempts) != before)
            site.log_change("deleted an unfinished attempt at " + removal.module);
    }
    auto builds = removal.served;
    append(builds, removal.unserved);
    std::ranges::sort(builds, {}, &BuildName::module);  // one order of locks for all commands
    std::vector<FileLock> locks;
    for (const auto& build : builds) {
        const auto attempts = attempts_directory(site.layout, build);
        locks.emplace_back(attempts / ".lock");
        for (const auto& attempt : attempts_to_change(attempts))
            cancel_build(site, attempt.directory);
    }
    Catalog before;
    change_published(site, [&](Catalog& catalog) {
        before = catalog;
        const auto served = filtered(builds, [&](auto& name) { return catalog.find(name); });
        retire_builds(site, catalog, mapped(served, &BuildName::module), removal.module);
    });
    for (const auto& build : builds) close_attempts(site, before, build);
    for (const auto& build : removal.unserved)
        site.log_change("deleted the attempts at " + build.module());
    delete_unused_environments(site);
}

void set_end_date(const Site& site, const Removal& removal, const std::string& on) {
    const auto builds = mapped(removal.served, &BuildName::module);
    change_published(site, [&](Catalog& catalog) {
        for (auto& build : catalog.builds) {
            if (contains(builds, build.name.module())) build.ends_on = on;
        }
    });
}

}  // namespace

Removal plan_removal(const Site& site, const std::string& module) {
    const auto catalog = site.catalog();
    Removal removal{without_series(catalog, module)};
    for (const auto& [build, name] : builds_named(site, catalog, removal.module)) {
        const auto attempts = load_attempts(attempts_directory(site.layout, name));
        // A build that went on its end date still has the record of a published one.
        const auto is_open = [&, &name = name](const BuildRecord& attempt) {
            return attempt.state != BuildState::removed &&
                   (attempt.state != BuildState::published ||
                    catalog.builds_with_retired(name.module()).empty());
        };
        if (catalog.find(name) != nullptr) {
            removal.served.push_back(name);
        } else if (std::ranges::any_of(attempts, is_open)) {
            removal.unserved.push_back(name);
        }
    }
    removal.unfinished = with_unfinished_attempts(site, removal.module);
    if (!removal.served.empty()) add_effects(site, catalog, removal);
    return removal;
}

Removal remove_module(const Site& site, const std::string& module,
                      const std::optional<std::string>& on) {
    auto removal = plan_removal(site, module);
    with_the_reserve(site.layout, [&] {
        if (on > today()) {
            set_end_date(site, removal, *on);
        } else {
            remove_now(site, removal);
        }
    });
    return removal;
}

void remove_what_is_due(const Site& site) {
    if (!site.catalog().all_builds().empty()) rewrite_modules(site);
}

}  // namespace tfhpc
