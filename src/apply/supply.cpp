#include "apply/supply.hpp"

#include <ctime>

#include "survey/inventory.hpp"

namespace tfhpc {

ApplyRun::ApplyRun(const Site& own_site, const ApplyOptions& own_options)
    : site(own_site),
      options(own_options),
      lock(SiteLock::load(site)),
      stamps(load_stamps(site.layout)),
      catalog(site.catalog()),
      nodes(nodes_without_saving(site)) {}

const PublishedBuild* ApplyRun::served(const std::string& build) const {
    for (const auto& one : catalog.builds) {
        if (one.name.has_module(build) && one.name.module() == build) return &one;
    }
    return nullptr;
}

bool ApplyRun::is_as_stamped(const std::string& build) const {
    const auto* found = served(build);
    return found != nullptr && stamps.contains(build) &&
           stamps.at(build).files == files_of(*found) &&
           fs::exists(site.layout.root / files_of(*found)) && fs::exists(found->base.prefix);
}

void Supply::attempt(const std::function<void()>& step) {
    try {
        if (!has_failed) step();
    } catch (const Error& error) {
        fail(error);
    } catch (const std::exception& error) {
        fail(Error(error.what()));
    }
}

void Supply::fail(const Error& error) {
    has_failed = true;
    run_.outcome.failures.push_back({module, table.failure(error.what(), error.hint())});
}

void Supply::recall() {
    builds.clear();
    const auto identity = table.identity();
    for (const auto& [build, stamp] : run_.stamps) {
        if (stamp.table == identity) builds.push_back(build);
    }
    if (builds.empty()) return;
    for (const auto* known : run_.catalog.all_builds()) {
        if (contains(builds, known->name.module())) module = known->name.version_module();
    }
}

Strings Supply::compare_with_stamps() {
    Strings stale;
    restorable.clear();
    for (const auto& build : builds) {
        const auto stamp = run_.stamps.find(build);
        const bool is_same = stamp != run_.stamps.end() && stamp->second.inputs == inputs(build);
        if (is_same && run_.is_as_stamped(build)) continue;
        const PublishedBuild* removed = nullptr;
        for (const auto& one : run_.catalog.retired) {
            if (one.build.name.module() == build) removed = &one.build;
        }
        const bool lasts = is_same && run_.served(build) == nullptr && removed != nullptr &&
                           files_of(*removed) == stamp->second.files &&
                           fs::exists(run_.site.layout.root / stamp->second.files);
        (lasts ? restorable : stale).push_back(build);
    }
    is_stale = !stale.empty() || builds.empty();
    return stale;
}

Strings Supply::groups_here() const {
    if (table.groups.empty()) return {};
    const auto own = mapped(group_nodes(run_.nodes, run_.site.policy).groups, &Group::name);
    return filtered(table.groups, [&](const std::string& group) { return contains(own, group); });
}

void Supply::claim(const Strings& names) {
    for (const auto& name : names) {
        if (!contains(run_.claimed, name)) continue;
        throw Error("another table gives " + name + " too",
                    "Keep one of them, give them different `groups`, or tell them apart with a "
                    "`suffix`.");
    }
    builds = names;
    append(run_.claimed, names);
}

void Supply::foresee(PublishedBuild build, std::string detail) {
    const auto name = build.name.module();
    if (run_.served(name) != nullptr) {
        // Only the build itself can tell whether a wheel would come out the same.
        detail += table.way == Origin::compiled ? ", unless it is served as that makes it"
                                                : ", in place of what is served";
    }
    if (table.publishing.hidden) detail += "; hidden";
    run_.outcome.changes.push_back({action_for(table.way), name, detail});
    build.is_hidden = table.publishing.hidden;
    run_.catalog.publish(build, std::time(nullptr));
}

void Supply::stamp() {
    std::map<std::string, std::string> files;
    for (const auto& build : builds) {
        if (const auto* found = run_.served(build)) files[build] = files_of(*found);
    }
    for (const auto& [record, is_new] : attempts) {
        files.erase(record.module());
        if (record.is_active() || record.has_succeeded())
            files[record.module()] = files_of(record.entry);
    }
    const auto identity = table.identity();
    std::erase_if(run_.stamps, [&](const auto& entry) { return entry.second.table == identity; });
    for (const auto& [build, own] : files) run_.stamps[build] = {identity, inputs(build), own};
}

const char* action_for(Origin way) {
    return way == Origin::compiled ? "build" : key_for(way);
}

Supplies look_at_declaration(ApplyRun& run) {
    Supplies supplies;
    for (const auto& table : read_declaration(run.site)) {
        auto& supply =
            *supplies.emplace_back(table.way == Origin::installed  ? install_supply(run, table)
                                   : table.way == Origin::compiled ? recipe_supply(run, table)
                                                                   : import_supply(run, table));
        supply.attempt([&] {
            try {
                supply.look();
            } catch (const Error&) {
                // What has ended is not made, so its files need not be there any more.
                if (!table.has_ended()) throw;
            }
        });
        if (!table.has_ended()) continue;
        supply.is_stale = false;
        supply.restorable.clear();
    }
    run.outcome.tables = supplies.size();
    return supplies;
}

void write_lock(ApplyRun& run, const Supplies& supplies) {
    if (supplies.empty()) return;
    SiteLock next;
    for (const auto& supply : supplies) supply->lock(next);
    const auto file = lock_path(run.site.layout);
    const auto text = next.text(run.site);
    if (fs::exists(file) && text == run.lock.text(run.site)) return;
    run.outcome.changes.push_back({"lock", "", file.string() + ", to keep in git with site.toml"});
    if (run.options.is_dry_run) return;
    write_atomically(file, text);
    run.site.log_change("wrote site.lock");
}

}  // namespace tfhpc
