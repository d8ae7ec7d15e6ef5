#include "pipeline/catalog_changes.hpp"

#include "model/json.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

bool has_retired(const Catalog& catalog, const PublishedBuild& build) {
    return std::ranges::any_of(catalog.retired, [&](const RetiredBuild& one) {
        return one.build.has_the_files_of(build) && one.build.name.module() == build.name.module();
    });
}

void add_changes_of_build(const PublishedBuild& was, const PublishedBuild& now, Strings& changes) {
    const auto module = now.name.module();
    const auto count = changes.size();
    if (!was.has_the_files_of(now)) changes.push_back("replaced the files of " + module);
    if (was.is_hidden != now.is_hidden)
        changes.push_back((now.is_hidden ? "hid " : "released ") + module);
    if (was.ends_on != now.ends_on) {
        changes.push_back(now.ends_on ? "deprecated " + module + " until " + *now.ends_on
                                      : "dropped the end date of " + module);
    }
    const auto only_in = [](const PublishedBuild& one, const PublishedBuild& other) {
        return compress_hostlist(filtered(one.withdrawn_from, [&](const std::string& node) {
            return !contains(other.withdrawn_from, node);
        }));
    };
    if (const auto nodes = only_in(now, was); !nodes.empty())
        changes.push_back("withdrew " + module + " from " + nodes);
    if (const auto nodes = only_in(was, now); !nodes.empty())
        changes.push_back("gave " + module + " back to " + nodes);
    if (changes.size() == count && Json(was) != Json(now))
        changes.push_back("updated the facts of " + module);
}

}  // namespace

std::string MovedName::sentence() const {
    return (contains(name, '/') ? name : "The default, " + name + ',') + " is now " + to +
           (from.empty() ? "" : ". It was " + from);
}

std::vector<MovedName> moved_names(const Catalog& before, const Catalog& after) {
    const auto versions_by_name = [](const Catalog& catalog) {
        std::map<std::string, std::string> versions;
        for (const auto& series : catalog.series) {
            versions[series.alias()] = series.module();
            if (series.is_default) versions[series.package] = series.module();
        }
        return versions;
    };
    auto earlier = versions_by_name(before);
    std::vector<MovedName> moved;
    for (const auto& [name, version] : versions_by_name(after)) {
        if (earlier[name] != version) moved.insert(moved.begin(), {name, earlier[name], version});
    }
    return moved;
}

Strings changes_between(const Catalog& before, const Catalog& after) {
    Strings changes;
    for (const auto& build : before.builds) {
        if (after.find(build.name) == nullptr) changes.push_back("removed " + build.name.module());
    }
    for (const auto& build : after.builds) {
        if (const auto* was = before.find(build.name)) {
            add_changes_of_build(*was, build, changes);
        } else {
            changes.push_back((has_retired(before, build) ? "restored " : "published ") +
                              build.name.module() + (build.is_hidden ? ", hidden" : ""));
        }
    }
    for (const auto& [name, from, to] : moved_names(before, after)) {
        changes.push_back(from.empty() ? "pointed " + name + " at " + to
                                       : "moved " + name + " from " + from + " to " + to);
    }
    for (const auto& one : before.retired) {
        const auto* served = after.find(one.build.name);
        if (!has_retired(after, one.build) &&
            (served == nullptr || !served->has_the_files_of(one.build)))
            changes.push_back("ended the grace period of " + one.build.name.module());
    }
    const auto settings_of = [](Catalog catalog) {
        catalog.builds = {};
        catalog.series = {};
        catalog.retired = {};
        return Json(catalog);
    };
    if (settings_of(before) != settings_of(after))
        changes.emplace_back("took over the settings of site.toml");
    return changes;
}

}  // namespace tfhpc
