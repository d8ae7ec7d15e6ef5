#include "pipeline/bundles.hpp"

#include <set>

#include "support/console.hpp"
#include "support/process.hpp"

namespace tfhpc {
namespace {

constexpr std::chrono::minutes time_for_a_bundle{5};

// python/tfhpc_watch.py and tfhpc_bundle.py know these names too.
fs::path bundles_directory(const Site& site) {
    return site.layout.runtime_python().parent_path() / "bundles";
}

fs::path bundle_of(const Site& site, const fs::path& library) {
    return bundles_directory(site) / (library.relative_path().string() + ".bundle");
}

/// The base's packages, and then any wheel's.
std::vector<fs::path> libraries_of(const Site& site, const PublishedBuild& build) {
    std::vector<fs::path> libraries{build.base.site_packages};
    if (build.directory) libraries.push_back(site.layout.root / *build.directory);
    return libraries;
}

/// Whether the package has enough modules to repay the disk and the time of a bundle.
bool is_worth_a_bundle(const fs::path& library, const Strings& imports) {
    int lacking = 100;
    for (const auto& folder : list_directory(library)) {
        // TensorFlow 1.15 to 2.1 keep their modules in tensorflow_core.
        const auto is_its = [&](auto& name) {
            return folder.filename().string().starts_with(name);
        };
        if (std::ranges::none_of(imports, is_its)) continue;
        std::error_code failed;
        for (fs::recursive_directory_iterator entry(folder, failed); entry != end(entry);
             entry.increment(failed)) {
            if (entry->path().extension() == ".py" && --lacking == 0) return true;
        }
    }
    return false;
}

void make_bundle(const Site& site, const Base& base, const fs::path& library) {
    const auto file = bundle_of(site, library);
    Invocation python{{base.python, "-I", "-S", "-B"}, {}};
    for (const auto& [variable, entries] : base.search_paths)
        python.environment.set(variable, entries);
    const auto run = [&](const Strings& arguments) {
        auto invocation = python;
        append(invocation.arguments, arguments);
        return run_program(invocation, {}, time_for_a_bundle);
    };
    // It is no fault if this Python is older than 3.5, or for another architecture or system.
    try {
        if (run({"-c", "import os; os.scandir"}).status != 0) return;
    } catch (const Error&) {
        return;
    }
    Strings arguments{site.resources.shipped("python/tfhpc_make_bundle.py"), file, library};
    if (library == base.site_packages) {
        arguments.emplace_back("--with-stdlib");
        if (!site.layout.owns(base.prefix)) arguments.emplace_back("--may-change");
    }
    make_directories(file.parent_path());
    const auto outcome = run(arguments);
    if (outcome.timed_out) throw Error("it took too long");
    if (outcome.status == 0) return;
    const auto said = split(trim(outcome.errors), '\n');
    throw Error(said.empty() ? "Python ended with status " + std::to_string(outcome.status)
                             : said.back());
}

/// Returns whether anything is left of it.
bool delete_all_but(const fs::path& path, const std::set<fs::path>& wanted) {
    if (wanted.contains(path)) return true;
    std::error_code failed;
    bool is_kept = false;
    if (fs::is_directory(fs::symlink_status(path, failed))) {
        // It stays, though empty, for a bundle that is about to be written.
        const auto next = wanted.lower_bound(path);
        is_kept = next != wanted.end() && next->string().starts_with(path.string() + '/');
        for (fs::directory_iterator entry(path, failed); entry != end(entry);
             entry.increment(failed))
            is_kept = delete_all_but(entry->path(), wanted) || is_kept;
    } else {
        // A half-written bundle is left to its writer for as long as that may live.
        const auto age = fs::file_time_type::clock::now() - fs::last_write_time(path, failed);
        is_kept = has_substring(path.filename().string(), ".bundle.new-") && !failed &&
                  age < 2 * time_for_a_bundle;
    }
    return is_kept || !fs::remove(path, failed);
}

}  // namespace

void update_bundles(const Site& site, const Builds& builds) {
    std::set<fs::path> done;
    std::set<fs::path> real_paths;
    for (const auto* build : builds) {
        try {
            const auto libraries = libraries_of(site, *build);
            if (!is_worth_a_bundle(libraries.back(), build->imports)) continue;
            for (const auto& library : libraries) {
                if (!done.insert(library).second) continue;
                // Links to one environment do not each get a copy.
                if (real_paths.insert(fs::canonical(library)).second ||
                    fs::exists(bundle_of(site, library)))
                    make_bundle(site, build->base, library);
            }
        } catch (const std::exception& error) {
            report_warning(build->name.module() + " will be slower to import, since its bundle " +
                           "could not be made: " + error.what() + ". `tfhpc modules` tries again");
        }
    }
}

void delete_unused_bundles(const Site& site, const Catalog& catalog) {
    std::set<fs::path> wanted;
    for (const auto* build : catalog.all_builds()) {
        for (const auto& library : libraries_of(site, *build))
            wanted.insert(bundle_of(site, library));
    }
    delete_all_but(bundles_directory(site), wanted);
}

}  // namespace tfhpc
