#include "pipeline/publish.hpp"

#include <ctime>

#include "model/index_file.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/record.hpp"
#include "pipeline/runtime.hpp"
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
void write_published(const Site& site, const Catalog& catalog) {
    install_runtime(site, catalog);
    record_module_system(site);
    write_atomically(get_module_file(site.layout), render_get_module(site));
    const auto modulefiles = render_modulefiles(site, catalog);
    save_index(site.layout, catalog);
    // Backwards, so that aliases come after the modules that they name, and each Tcl file after the
    // Lua file that hides it from Lmod.
    for (auto file = modulefiles.rbegin(); file != modulefiles.rend(); ++file) {
        write_atomically(site.layout.modulefiles() / file->first, file->second);
    }
    delete_stale_modulefiles(site, modulefiles);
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

/// Drops the retired builds whose grace period has passed, and returns them.
std::vector<PublishedBuild> take_expired(const Site& site, Catalog& catalog) {
    std::vector<PublishedBuild> expired;
    std::erase_if(catalog.retired, [&](const RetiredBuild& retired) {
        if (std::time(nullptr) - retired.since < site.config.build.grace_seconds) return false;
        expired.push_back(retired.build);
        return true;
    });
    return expired;
}

void delete_files_of(const Site& site, const std::vector<PublishedBuild>& expired) {
    for (const auto& build : expired) {
        const auto attempt =
            (site.layout.root / build.directory.value_or("")).lexically_normal().parent_path();
        // An imported environment is not the site's to delete.
        if (attempt.parent_path() == attempts_directory(site.layout, build.name) &&
            !has_newer_record(attempt))
            remove_atomically(attempt);
    }
    if (!expired.empty()) delete_unused_environments(site);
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
    auto catalog = site.catalog();
    change(catalog);
    const auto expired = take_expired(site, catalog);
    write_published(site, with_the_sites_settings(site, catalog));
    delete_files_of(site, expired);
}

void publish(const Site& site, const PublishedBuild& build) {
    change_published(site, [&](Catalog& catalog) {
        require_publishable(catalog, build);
        catalog.publish(build, std::time(nullptr));
    });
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
    change_published(site, [&](const Catalog& catalog) { modules = catalog.modules(); });
    return modules;
}

}  // namespace tfhpc
