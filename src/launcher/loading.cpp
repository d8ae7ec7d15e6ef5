#include "launcher/loading.hpp"

#include "launcher/budget.hpp"
#include "launcher/selection.hpp"
#include "model/index_file.hpp"
#include "model/index_parts.hpp"
#include "model/removed_module.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"
#include "support/files.hpp"

namespace tfhpc {
namespace {

Strings warnings_from_indexes;

/// A process reads each of a site's files once, so its decisions rest on one state of the site.
const Catalog& index_of(const SiteLayout& site) {
    static std::map<fs::path, Catalog> by_site;
    if (const auto known = by_site.find(site.root); known != by_site.end()) return known->second;
    if (auto index = load_index(site, warnings_from_indexes))
        return by_site[site.root] = std::move(*index);
    throw Error("nothing is published in " + site.root.string(),
                "Check that this is the site directory, and that this node mounts it.");
}

const IndexParts& parts_of(const SiteLayout& site) {
    static std::map<fs::path, IndexParts> by_site;
    return by_site.try_emplace(site.root, site).first->second;
}

/// `IndexParts::version_of`, or null.
const Catalog* version_of(const SiteLayout& site, const std::string& name) {
    static std::map<std::pair<fs::path, std::string>, std::optional<Catalog>> by_name;
    const auto [known, is_new] = by_name.try_emplace({site.root, name});
    if (is_new) known->second = parts_of(site).version_of(name);
    return known->second ? &*known->second : nullptr;
}

/// The module of this name or alias, which may have been removed.
LoadedModule module_named(const SiteLayout& site, const std::string& name) {
    const auto* part = name.starts_with('/') ? nullptr : version_of(site, name);
    LoadedModule exact{site, part != nullptr ? part : &index_of(site), name};
    if (!exact.builds.empty()) return exact;
    return {site, exact.catalog, exact.catalog->resolve(name, true)};
}

/// The build that went last, if the module has been removed.
const RetiredBuild* removal_of(const LoadedModule& one) {
    if (!one.catalog->builds_of(one.module).empty()) return nullptr;
    const RetiredBuild* last = nullptr;
    for (const auto& retired : one.catalog->retired) {
        if (retired.build.name.has_module(one.module)) last = &retired;
    }
    return last;
}

bool is_loaded(const LoadedModule& one, const Environment& environment) {
    return contains(split(environment.text(loaded_modules_variable), ':'), one.entry());
}

/// As in its modulefile, a removed module is for any job that Slurm's id does not show to be newer.
/// A shell that has it loaded keeps it too.
bool outlasts(const RetiredBuild& removal, const LoadedModule& one,
              const Environment& environment) {
    const auto age = age_of_job(environment);
    if (is_loaded(one, environment) && age.is_older_than(removal)) return true;
    return removal.next_job ? age.slurm_id && age.is_older_than(removal) : is_in_a_job(environment);
}

/// Until tfhpc next runs and removes it, only jobs get a module after its end date.
void require_not_ended(const LoadedModule& one, const Environment& environment) {
    const auto end = one.catalog->end_of(one.module);
    if (!has_come(end) || is_in_a_job(environment) || is_loaded(one, environment)) return;
    const auto successor = one.whole_catalog().successor_of(one.name());
    throw InputError(one.module + " was removed on " + *end,
                     successor ? "Use " + *successor + " instead." : "");
}

/// Unloads the modules that `wanted` replaces or shares no base with, as its modulefile would.
void unload_other_pythons(const LoadedModule& wanted, Environment& environment) {
    Strings kept;
    for (const auto& other : loaded_modules(environment)) {
        if (other.name().package == wanted.name().package) continue;
        if (!shared_with(other.bases(), wanted.bases()).empty()) {
            kept.push_back(other.entry());
        } else {
            report_progress("tfhpc: leaving out " + other.module +
                            ", which has another Python than " + wanted.module);
        }
    }
    environment.set(loaded_modules_variable, join(kept, ":"));
}

void require_compatible(const LoadedModule& a, const LoadedModule& b) {
    if (a.module == b.module) return;
    const auto both = "the modules " + a.module + " and " + b.module;
    if (a.name().package == b.name().package)
        throw InputError(both + " are of one package", "Name only one of them.");
    if (shared_with(a.bases(), b.bases()).empty()) {
        throw InputError(
            both + " stand on different Pythons, " + a.bases().back() + " and " + b.bases().back(),
            "Name only one of them, or have one built on the other's base.");
    }
}

void add_search_paths(const LoadedModule& one, Environment& environment) {
    const auto builds =
        removal_of(one) != nullptr ? one.builds : one.catalog->builds_of(one.module);
    const auto& base = builds.back()->base;
    // Search paths that only some builds need are added later, once a build is chosen.
    const auto is_alike = [&](auto* build) { return build->base.modules == base.modules; };
    if (std::ranges::all_of(builds, is_alike)) {
        for (const auto& [variable, entries] : base.search_paths)
            prepend(environment, variable, entries);
    }
    auto commands = one.site.commands(one.name().version_module());
    // A site whose modules an older tfhpc wrote has no command links.
    if (!fs::exists(commands)) {
        commands = fs::path(base.python).parent_path();
        if (const auto fault = fault_of_base(*builds.back())) throw Error(*fault);
    }
    prepend(environment, "PATH", commands);
    prepend(environment, "PATH", one.site.runtime_programs());
    prepend(environment, "PYTHONPATH", one.site.hook_for(base.abi));
}

}  // namespace

Strings LoadedModule::bases() const {
    Strings prefixes;
    for (const auto* build : builds) prefixes.push_back(build->base.prefix);
    return prefixes;
}

const Catalog& LoadedModule::whole_catalog() const {
    // The index may have changed since this module's part was read.
    const auto& whole = index_of(site);
    return whole.builds_with_retired(module).empty() ? *catalog : whole;
}

Strings LoadedModule::other_site_packages(const PublishedBuild& chosen) const {
    auto all = parts_of(site).site_packages_beside(chosen);
    if (!all) all = site_packages_beside(whole_catalog(), chosen);
    std::erase(*all, chosen.base.site_packages);
    return std::move(*all);
}

std::vector<LoadedModule> loaded_modules(const Environment& environment) {
    std::vector<LoadedModule> loaded;
    for (const auto& entry : split(environment.text(loaded_modules_variable), ':')) {
        if (const auto at = entry.find('@'); at != std::string::npos)
            loaded.push_back(module_named({entry.substr(at + 1)}, entry.substr(0, at)));
    }
    return loaded;
}

const Strings& index_warnings() {
    return warnings_from_indexes;
}

JobAge age_of_job(const Environment& environment) {
    // A task of an array gets its own id only as it starts, so the array's id dates it.
    auto id = environment.get("SLURM_ARRAY_JOB_ID");
    if (!id) id = environment.get("SLURM_JOB_ID");
    return {parse_count(id.value_or("")), parse_count(environment.text(loaded_as_of_variable))};
}

Strings load_modules(const SiteLayout& site, const Strings& names, Environment& environment) {
    std::vector<LoadedModule> wanted;
    Strings notices;
    for (const auto& name : names) {
        auto one = module_named(site, name);
        // Unless the module has just come back, this throws, and says what to use.
        if (const auto* removal = removal_of(one);
            removal != nullptr && !outlasts(*removal, one, environment))
            one = {site, &index_of(site), index_of(site).resolve(name)};
        require_not_ended(one, environment);
        for (const auto& earlier : wanted) require_compatible(earlier, one);
        // Only the whole catalog knows the successor that a notice names.
        if (one.catalog->notice_for(one.module)) {
            if (const auto notice = one.whole_catalog().notice_for(one.module))
                notices.push_back(*notice);
        }
        wanted.push_back(one);
    }
    const auto last = parts_of(site).last_retirement();
    auto as_of = last ? *last : index_of(site).last_retirement();
    for (const auto& one : wanted) {
        unload_other_pythons(one, environment);
        add_search_paths(one, environment);
        prepend(environment, loaded_modules_variable, one.entry());
        if (const auto* removal = removal_of(one))
            as_of = std::min(as_of, before_removal(*one.catalog, one.module, *removal));
    }
    environment.set(loaded_as_of_variable, std::to_string(as_of));
    return notices;
}

void load_unless_loaded(const SiteLayout& site, const std::string& version_module,
                        Environment& environment) {
    for (const auto& loaded : loaded_modules(environment)) {
        if (loaded.name().version_module() == version_module) return;
    }
    load_modules(site, {version_module}, environment);
}

void load_module_of_prefix(const std::string& prefix, const std::string& abi,
                           Environment& environment) {
    for (const auto& loaded : loaded_modules(environment)) {
        for (const auto* build : loaded.builds) {
            if (build->base.abi == abi) return;
        }
    }
    const SiteLayout site{fs::path(prefix).parent_path().parent_path()};
    const auto* part = version_of(site, prefix);
    if (part == nullptr && !fs::exists(site.index_file())) return;
    const auto& catalog = part != nullptr ? *part : index_of(site);
    for (const auto* build : catalog.all_builds()) {
        if (build->origin != Origin::installed ||
            (build->base.prefix != prefix && !is_same_file(build->base.prefix, prefix)))
            continue;
        environment.set(loaded_modules_variable,
                        build->name.version_module() + '@' + site.root.string());
        return;
    }
}

void prepend(Environment& environment, const std::string& name, const std::string& entry) {
    auto entries = split(environment.text(name), ':');
    std::erase(entries, entry);
    entries.insert(entries.begin(), entry);
    environment.set(name, join(entries, ":"));
}

Strings shared_with(Strings items, const Strings& others) {
    std::erase_if(items, [&](const std::string& item) { return !contains(others, item); });
    return items;
}

}  // namespace tfhpc
