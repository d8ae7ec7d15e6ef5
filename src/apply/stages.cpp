#include "apply/stages.hpp"

#include <ctime>

#include "pipeline/publish.hpp"
#include "pipeline/releases.hpp"
#include "pipeline/removal.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

constexpr const char* end_has_come = "its end date has come";

BuildName name_of_version(const std::string& module) {
    const auto slash = module.find('/');
    return {module.substr(0, slash), module.substr(slash + 1), "", {}};
}

std::string series_alias(const std::string& module) {
    const auto name = name_of_version(module);
    return name.package + '/' + name.series();
}

/// The tables that are to be served here, and whose version is known.
std::vector<Supply*> living(const Supplies& supplies) {
    return filtered(
        mapped(supplies, [](const auto& one) { return one.get(); }),
        [](const Supply* one) { return !one->module.empty() && !one->table.has_ended(); });
}

void refuse_contradiction(const Supply& earlier, const Supply& later) {
    const auto& table = later.table.settings;
    if (earlier.module == later.module) {
        if (earlier.table.publishing.hidden == later.table.publishing.hidden) return;
        table.refuse("stage", "differs from that of an earlier table for " + later.module,
                     "A version has one stage. Give its tables the same, or one of them a suffix.");
    }
    const auto package = name_of_version(later.module).package;
    const auto both = "is true for both " + earlier.module + " and " + later.module;
    if (earlier.table.is_default && later.table.is_default &&
        name_of_version(earlier.module).package == package)
        table.refuse("default", both, package + " has one default. Delete one line.");
    if (earlier.table.is_current && later.table.is_current &&
        series_alias(earlier.module) == series_alias(later.module)) {
        table.refuse(
            "current", both,
            series_alias(later.module) +
                " stands for one version, and `default` implies `current`. Delete one line.");
    }
}

bool is_whole(const ApplyRun& run, const Supplies& supplies, const std::string& module) {
    const auto is_done = [&](const Supply* one) {
        const auto is_active = [](const Attempt& attempt) { return attempt.record.is_active(); };
        return one->module != module || (!one->has_failed && !one->is_stale &&
                                         std::ranges::none_of(one->attempts, is_active));
    };
    return std::ranges::all_of(living(supplies), is_done) && !run.catalog.builds_of(module).empty();
}

Promotion promote(ApplyRun& run, const PromotionRequest& request) {
    if (run.options.is_dry_run) return promote_in(run.catalog, request, run.nodes);
    auto promotion = promote_module(run.site, request);
    run.catalog = run.site.catalog();
    return promotion;
}

/// Gives each build its end date, or none.
void set_dates(ApplyRun& run, const std::map<std::string, std::optional<std::string>>& dates) {
    const auto differs = [&](const PublishedBuild& build) {
        const auto date = dates.find(build.name.module());
        return date != dates.end() && date->second != build.ends_on;
    };
    const auto change = [&](Catalog& catalog) {
        for (auto& build : catalog.builds) {
            if (differs(build)) build.ends_on = dates.at(build.name.module());
        }
    };
    if (std::ranges::none_of(run.catalog.builds, differs)) return;
    if (run.options.is_dry_run) return change(run.catalog);
    change_published(run.site, change);
    run.catalog = run.site.catalog();
}

/// Names a version in place of its builds, where they are all of it.
Strings by_version(const Catalog& catalog, const Builds& builds) {
    Strings names;
    for (const auto* build : builds) {
        const auto version = build->name.version_module();
        const bool is_all = std::ranges::all_of(catalog.builds_of(version),
                                                [&](auto* one) { return contains(builds, one); });
        add_once(names, is_all ? version : build->name.module());
    }
    std::ranges::sort(names, natural_less);
    return names;
}

void set_end_dates(ApplyRun& run, const Supplies& supplies) {
    std::map<std::string, std::optional<std::string>> dates;
    std::map<std::optional<std::string>, Builds> changed;
    for (const auto* supply : living(supplies)) {
        for (const auto& name : supply->builds) {
            const auto* build = run.served(name);
            if (build == nullptr || build->ends_on == supply->table.remove_on) continue;
            changed[dates[name] = supply->table.remove_on].push_back(build);
        }
    }
    for (const auto& [date, builds] : changed) {
        for (const auto& name : by_version(run.catalog, builds)) {
            run.outcome.changes.push_back(
                {date ? "deprecate" : "keep", name,
                 date ? "its users are told that it goes on " + *date : "it has no end date now"});
        }
    }
    set_dates(run, dates);
}

void move_names_to(ApplyRun& run, const std::string& module, bool is_current, bool is_default) {
    const auto package = name_of_version(module).package;
    const auto series = series_alias(module);
    auto before = run.catalog.aliases();
    const bool is_hidden = !run.catalog.is_released(module);
    const bool moves =
        (is_current && before[series] != module) || (is_default && before[package] != module);
    if (!is_hidden && !moves) return;
    std::map<std::string, std::optional<std::string>> dates;
    for (const auto* build : run.catalog.builds_of(module)) {
        if (moves && !build->withdrawn_from.empty()) {
            throw Error("no name moves to " + module + ", since it has failed a proof on " +
                            compress_hostlist(build->withdrawn_from),
                        "Mend the cause, and run `" + run.site.command({"prove", module}) + "`.");
        }
        dates[build->name.module()] = build->ends_on;
    }
    const auto promotion = promote(run, {module, is_default, !is_current});
    set_dates(run, dates);  // a promotion drops them
    auto& changes = run.outcome.changes;
    if (is_hidden) changes.push_back({"release", module, "it was hidden"});
    auto after = run.catalog.aliases();
    for (const auto& name : {series, package}) {
        if (after[name] == before[name]) continue;
        changes.push_back({name == series ? "current" : "default", module,
                           name + (before[name].empty() ? " loads it" : " was " + before[name])});
    }
    for (const auto& [from, nodes] : promotion.lost_nodes)
        report_warning(module + " does not run on " + compress_hostlist(nodes) + ", where " + from +
                       " did");
}

void remove_builds(ApplyRun& run, const Builds& builds, const std::string& why) {
    for (const auto& name : by_version(run.catalog, builds)) {
        if (run.options.is_dry_run) {
            const auto own =
                mapped(run.catalog.builds_of(name), [](auto* one) { return one->name; });
            for (const auto& one : own) {
                if (one.module() == name || one.version_module() == name)
                    run.catalog.retire(one.module(), std::time(nullptr));
            }
        } else {
            // An earlier removal may have taken it along, if both were due.
            if (!run.catalog.builds_of(name).empty()) remove_module(run.site, name);
            run.catalog = run.site.catalog();
        }
        run.outcome.changes.push_back({"remove", name, why});
    }
}

/// The builds of the tables whose end date has come.
Builds ended_builds(const ApplyRun& run, const Supplies& supplies) {
    Builds ended;
    for (const auto& build : run.catalog.builds) {
        bool has_ended = false;
        bool is_kept = false;
        for (const auto& supply : supplies) {
            const bool is_own = contains(supply->builds, build.name.module());
            if (!supply->table.has_ended()) {
                is_kept =
                    is_kept || is_own || (supply->has_failed && supply->speaks_for(build.name));
            } else if (is_own ||
                       (supply->builds.empty() && supply->module == build.name.version_module() &&
                        supply->table.way == build.origin && supply->table.groups.empty())) {
                has_ended = true;
            }
        }
        if (has_ended && !is_kept) ended.push_back(&build);
    }
    return ended;
}

void free_old_files(ApplyRun& run) {
    const auto& site = run.site;
    auto old = filtered(run.catalog.retired, [&](const RetiredBuild& one) {
        return std::time(nullptr) - one.since >= site.config.build.grace_seconds;
    });
    if (old.empty()) return;
    if (!run.options.is_dry_run) {
        remove_what_is_due(site);
        run.catalog = site.catalog();
        const auto kept = mapped(run.catalog.retired, &RetiredBuild::since);
        std::erase_if(old, [&](const RetiredBuild& one) { return contains(kept, one.since); });
    }
    for (const auto& one : old) {
        run.outcome.changes.push_back(
            {"free", one.build.name.module(), "its old files have had their grace"});
    }
}

}  // namespace

void refuse_contradictions(const Supplies& supplies) {
    const auto all = living(supplies);
    for (std::size_t later = 0; later < all.size(); ++later) {
        for (std::size_t earlier = 0; earlier < later; ++earlier)
            refuse_contradiction(*all[earlier], *all[later]);
    }
}

void remove_due_builds(ApplyRun& run) {
    Builds due;
    for (const auto& build : run.catalog.builds) {
        if (has_come(build.ends_on)) due.push_back(&build);
    }
    remove_builds(run, due, end_has_come);
}

void restore_builds(ApplyRun& run, Supply& supply) {
    for (const auto& build : std::exchange(supply.restorable, {})) {
        const bool is_hidden =
            supply.table.publishing.hidden && !run.catalog.is_released(supply.module);
        promote(run, {build, false, true, is_hidden});
        run.outcome.changes.push_back({"restore", build, "it had been removed"});
    }
}

void move_names(ApplyRun& run, const Supplies& supplies, const Catalog& before) {
    const auto all = living(supplies);
    // A name that is new goes to the first table, and not to the proof that happened to end first.
    Strings taken = mapped(before.series, &Series::alias);
    for (const auto& series : before.series) taken.push_back(series.package);
    for (const auto* one : all) {
        if (one->table.is_current) taken.push_back(series_alias(one->module));
        if (one->table.is_default) taken.push_back(name_of_version(one->module).package);
    }
    // The default comes first, lest it pass through another version as its series moves.
    auto in_order = all;
    std::stable_partition(in_order.begin(), in_order.end(),
                          [](const Supply* one) { return one->table.is_default; });
    for (auto* one : in_order) {
        if (one->table.publishing.hidden || !is_whole(run, supplies, one->module)) continue;
        const auto series = series_alias(one->module);
        const auto package = name_of_version(one->module).package;
        const bool is_current = one->table.is_current || !contains(taken, series);
        const bool is_default = one->table.is_default || (is_current && !contains(taken, package));
        taken.push_back(series);
        if (is_default) taken.push_back(package);
        one->attempt([&] { move_names_to(run, one->module, is_current, is_default); });
    }
    set_end_dates(run, supplies);
}

void hide_versions(ApplyRun& run, const Supplies& supplies) {
    for (auto* one : living(supplies)) {
        if (!one->table.publishing.hidden || !run.catalog.is_released(one->module)) continue;
        try {
            promote(run, {.module = one->module, .is_hidden = true});
            run.outcome.changes.push_back({"hide", one->module, "it loads only by its full name"});
        } catch (const InputError& error) {
            one->fail(Error(error.what(), "Give another table `default = true`."));
        }
    }
}

Builds undeclared_builds(const ApplyRun& run, const Supplies& supplies) {
    Builds found;
    for (const auto& build : run.catalog.builds) {
        const auto stands_for_it = [&](const std::unique_ptr<Supply>& one) {
            return contains(one->builds, build.name.module()) ||
                   ((one->has_failed || one->is_stale) && one->speaks_for(build.name));
        };
        if (std::ranges::none_of(supplies, stands_for_it)) found.push_back(&build);
    }
    return found;
}

void remove_what_goes(ApplyRun& run, const Supplies& supplies) {
    auto& outcome = run.outcome;
    free_old_files(run);
    remove_builds(run, ended_builds(run, supplies), end_has_come);
    const auto undeclared = undeclared_builds(run, supplies);
    // What is no longer declared may be all that users have until its successor is served.
    if (run.options.prunes && outcome.failures.empty() && outcome.under_way.empty()) {
        remove_builds(run, undeclared, "site.toml does not declare it");
    } else {
        outcome.undeclared = by_version(run.catalog, undeclared);
    }
    for (const auto& series : run.catalog.series) {
        if (!series.is_default || run.catalog.is_released(series.module()) ||
            !run.catalog.successor_of(name_of_version(series.module())))
            continue;
        report_warning("`module load " + series.package + "` loads nothing, since " +
                       series.module() + " is no longer offered. Give a table `default = true`");
    }
}

}  // namespace tfhpc
