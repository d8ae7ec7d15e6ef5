#include "pipeline/publish.hpp"

#include <ctime>

#include "model/index_file.hpp"
#include "pipeline/bundles.hpp"
#include "pipeline/catalog_changes.hpp"
#include "pipeline/reserve.hpp"
#include "pipeline/retirement.hpp"
#include "pipeline/runtime.hpp"
#include "render/module_help.hpp"
#include "render/module_system.hpp"
#include "render/modulefiles.hpp"
#include "site/packages.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/process.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

void delete_stale_modulefiles(const Site& site, const std::map<std::string, std::string>& wanted) {
    for (const auto& package : list_directory(site.layout.modulefiles())) {
        if (!fs::is_directory(package)) continue;
        std::vector<fs::path> stale;
        std::error_code ignored;
        for (const auto& entry : fs::directory_iterator(package, ignored)) {
            const auto& file = entry.path();
            // Writers hold the index's lock, so a temporary file is that of one who was killed.
            if (file.filename().string().starts_with(".new-") ||
                (!wanted.contains(file.lexically_relative(site.layout.modulefiles())) &&
                 is_written_by_tfhpc(file)))
                stale.push_back(file);
        }
        // Aliases go before their modules, and a Tcl file before the Lua file that hides it from
        // Lmod.
        std::ranges::sort(stale);
        for (const auto& file : stale) fs::remove(file);
        fs::remove(package, ignored);  // only if it is empty
    }
}

bool succeeds(const Invocation& invocation) {
    try {
        return run_program(invocation, {}, std::chrono::minutes(10)).status == 0;
    } catch (const Error&) {
        return false;
    }
}

/// A job may start at any moment, so each file is written before those that refer to it.
void write_published(const Site& site, const Catalog& before, const Catalog& catalog) {
    install_runtime(site, catalog);
    record_module_system(site);
    write_atomically(get_module_file(site.layout), render_get_module(site));
    const auto modulefiles = render_modulefiles(site, catalog);
    save_index(site.layout, catalog);
    for (const auto& change : changes_between(before, catalog)) site.log_change(change);
    // Backwards, so that aliases come after the modules that they name, and each Tcl file after the
    // Lua file that hides it from Lmod.
    for (auto file = modulefiles.rbegin(); file != modulefiles.rend(); ++file) {
        write_atomically(site.layout.modulefiles() / file->first, file->second);
    }
    delete_stale_modulefiles(site, modulefiles);
    write_module_help(site, catalog);
    for (const auto& arch : architectures_without_launcher(site.layout, catalog)) {
        report_warning("the site has no launcher for " + arch + ". Build tfhpc on such a node, " +
                       "and run `tfhpc modules` there once");
    }
    if (!site.config.modules.update_cache.empty() &&
        !succeeds({site.config.modules.update_cache, site.environment})) {
        report_warning("modules.update_cache failed, so `module avail` may be out of date: " +
                       shell_words(site.config.modules.update_cache));
    }
}

/// The files that tfhpc writes from the index, each with its time. A link has none.
std::map<fs::path, fs::file_time_type> derived_files(const SiteLayout& site) {
    std::map<fs::path, fs::file_time_type> files;
    std::error_code missing;
    for (const auto& top : {site.modulefiles(), site.runtime_programs().parent_path()}) {
        for (const auto& entry : fs::recursive_directory_iterator(
                 top, fs::directory_options::skip_permission_denied, missing)) {
            if (entry.is_symlink()) {
                files[entry] = {};
            } else if (entry.is_regular_file()) {
                files[entry] = entry.last_write_time(missing);
            }
        }
    }
    files[site.index_file()] = fs::last_write_time(site.index_file(), missing);
    return files;
}

}  // namespace

void require_publishable(const Catalog& catalog, const PublishedBuild& build) {
    for (const auto& other : catalog.builds) {
        if (other.name.version_module() == build.name.version_module()) continue;
        for (const auto& module : other.name.modules()) {
            if (!contains(build.name.modules(), module)) continue;
            throw Error(module + " is a module of " + other.name.version_module(),
                        "Tell this one apart with a suffix: `suffix` in a recipe, or --suffix.");
        }
    }
}

std::string system_that_differs(const Requirements& needs, const Requirements& other) {
    if (needs.cuda && needs.cuda != other.cuda) return "cuda" + needs.cuda->text();
    if (needs.glibc != other.glibc) return "glibc" + needs.glibc.value_or(Version()).text();
    return needs.system_glibcxx && needs.system_glibcxx != other.system_glibcxx
               ? "glibcxx" + needs.system_glibcxx->text()
               : "";
}

Catalog with_the_sites_settings(const Site& site, Catalog catalog) {
    catalog.threads = site.config.threads;
    catalog.records_use = site.config.usage.record;
    const Packages packages(site.resources);
    for (auto& build : catalog.builds) {
        const auto package = packages.about(build);
        build.threads = package.threads;
        build.conflicts = package.conflicts;
    }
    return catalog;
}

void change_published(const Site& site, const std::function<void(Catalog&)>& change) {
    const FileLock lock(site.layout.root / ".index.lock");
    const auto before = site.catalog();
    auto catalog = before;
    retire_due_builds(site, catalog);
    change(catalog);
    const auto expired = take_expired_builds(site, catalog);
    write_published(site, before, with_the_sites_settings(site, catalog));
    delete_expired_files(site, catalog, expired);
    delete_unused_bundles(site, catalog);
    keep_a_reserve(site.layout);
}

void publish(const Site& site, const PublishedBuild& build) {
    std::vector<MovedName> moved;
    change_published(site, [&](Catalog& catalog) {
        require_publishable(catalog, build);
        const auto before = catalog;
        catalog.publish(build, std::time(nullptr));
        moved = moved_names(before, catalog);
    });
    for (const auto& name : moved) {
        if (!name.from.empty()) report_progress(name.sentence() + ", which is no longer offered");
    }
    update_bundles(site, {&build});
}

void report_defaults_left_alone(const Site& site) {
    if (site.config.modules.is_default.has_value()) return;
    for (const auto& [package, folder] : other_modules(site, site.catalog())) {
        report_progress("`module load " + package + "` is left to " + folder.string() +
                        ". To take it over, set modules.default in site.toml.");
    }
}

Strings rewrite_modules(const Site& site) {
    Strings modules;
    const auto before = derived_files(site.layout);
    with_the_reserve(site.layout, [&] {
        change_published(site, [&](const Catalog& catalog) { modules = catalog.modules(); });
    });
    const auto catalog = site.catalog();
    update_bundles(site, catalog.all_builds());
    if (!site.has_changed && derived_files(site.layout) != before)
        site.log_change("wrote the modules anew");
    return modules;
}

}  // namespace tfhpc
