#include "pipeline/environments.hpp"

#include "pipeline/checksum.hpp"
#include "pipeline/conda.hpp"
#include "pipeline/download.hpp"
#include "pipeline/hard_links.hpp"
#include "pipeline/record.hpp"
#include "pipeline/solver.hpp"
#include "site/proxy.hpp"
#include "support/console.hpp"
#include "support/system.hpp"
#include "support/units.hpp"

namespace tfhpc {
namespace {

// python/tfhpc_stub.py knows this name too.
constexpr const char* list_name = ".tfhpc-packages.json";

fs::path lock_file(const SiteLayout& site) {
    return site.bases() / ".install.lock";
}

std::vector<fs::path> installed_environments(const SiteLayout& site) {
    auto prefixes = list_directory(site.bases());
    std::erase_if(prefixes,
                  [](const fs::path& one) { return fs::is_symlink(one) || !is_installed(one); });
    return prefixes;
}

/// A published environment of the same module, with a Python that can stand in for this one's.
std::optional<fs::path> successor_of(const fs::path& prefix, const Catalog& catalog) {
    const auto kind_of = [](const fs::path& one) {
        const auto name = one.filename().string();
        const auto packages = packages_in(one);
        const auto* python = packages.find("python");
        if (python == nullptr) return Strings{name};
        return Strings{name.substr(0, name.rfind('-')), python->subdir,
                       python->version.substr(0, python->version.rfind('.'))};
    };
    if (!is_installed(prefix)) return std::nullopt;
    for (const auto& build : catalog.builds) {
        if (build.origin == Origin::installed && kind_of(build.base.prefix) == kind_of(prefix))
            return build.base.prefix;
    }
    return std::nullopt;
}

std::string advice_after(const Error& error, const fs::path& directory) {
    constexpr std::uintmax_t next_to_nothing = 64 * mebibyte;
    const auto said = lower(error.what());
    std::error_code unknown;
    if (fs::space(directory, unknown).available < next_to_nothing ||
        has_substring(said, "no space left") || has_substring(said, "quota"))
        return "The disk of " + directory.string() +
               " is full. Free some space there and run the command again.";
    return "Check the network, the proxy and the mirror, and run the command again.";
}

}  // namespace

fs::path prefix_for(const SiteLayout& site, const std::string& module, const Solution& solution) {
    auto name = module;
    name[name.find('/')] = '-';
    return site.bases() / (name + '-' + abbreviated(solution.checksum()));
}

bool is_named_by_install(const fs::path& prefix) {
    const auto parts = split(prefix.filename().string(), '-');
    return parts.size() > 2 && parts.back().size() == abbreviated(Solution{}.checksum()).size() &&
           parts.back().find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_installed(const fs::path& prefix) {
    return fs::exists(prefix / list_name);
}

Solution packages_in(const fs::path& prefix) {
    return is_installed(prefix) ? Solution::load(prefix / list_name) : Solution::of_prefix(prefix);
}

Solution with_local_files(const Site& site, Solution solution, const fs::path& scratch) {
    for (auto& package : solution.packages) {
        const Download download{package.url, {}, package.sha256, {}};
        if (site.config.build.mirrors.empty() && !fs::exists(download_path(site, download)))
            continue;
        // A link is used because the site's path may have characters that a URL cannot.
        const auto link = scratch / package.subdir / package.file_name();
        link_atomically(fetch_download(site, download), link);
        package.url = "file://" + link.string();
    }
    return solution;
}

std::int64_t size_on_disk(const fs::path& prefix) {
    std::uintmax_t size = 0;
    for (const auto& entry : fs::recursive_directory_iterator(prefix)) {
        if (!entry.is_symlink() && entry.is_regular_file()) size += entry.file_size();
    }
    return static_cast<std::int64_t>(size);
}

// micromamba hard-links files from its cache, so the cache must be on the site's file system. It
// starts empty, since a killed run may have left half a package in it.
EnvironmentMaker::EnvironmentMaker(const Site& site)
    : site_(site), lock_(lock_file(site.layout)), cache_(site.layout.bases() / ".packages") {
    remove_atomically(cache_);
}

EnvironmentMaker::~EnvironmentMaker() {
    std::error_code ignored;
    fs::remove_all(cache_, ignored);
}

void EnvironmentMaker::make(const fs::path& prefix, const Solution& solution,
                            const std::string& platform) const {
    if (is_installed(prefix) && !fs::is_symlink(prefix)) return;
    report_progress("Installing " + counted(solution.packages.size(), "package") + " (" +
                    format_bytes(solution.download_size()) + " packed) in " + prefix.string());
    const TemporaryDirectory scratch;
    const auto list = scratch.path() / "packages.txt";
    write_atomically(list, with_local_files(site_, solution, scratch.path()).explicit_list());
    Invocation create{
        {mamba_program(site_.environment), "create", "--yes", "--prefix", prefix, "--platform",
         platform, "--file", list, "--no-allow-softlinks", "--no-always-softlink"},
        environment_with_proxy(site_)};
    create.environment.set("CONDA_PKGS_DIRS", cache_);
    create.environment.set("TFHPC_OWN_JOB", "1");
    // Byte code is compiled by the environment's own Python, which may not run on this machine.
    const auto here =
        CondaTable::load(site_.resources, site_.isa()).platforms[machine_architecture()];
    if (platform != here || solution.glibc() > system_glibc())
        create.arguments.emplace_back("--no-pyc");

    // An environment cannot be moved, so it is made in place and marked when it is whole.
    remove_atomically(prefix);
    try {
        make_directories(cache_);
        run_or_throw(create);
        make_fit_to_share(prefix, create.environment);
        link_equal_files(prefix, installed_environments(site_.layout));
        solution.save(prefix / list_name);
    } catch (const Error& error) {
        const auto advice = advice_after(error, site_.layout.bases());
        fs::remove_all(prefix);
        throw Error(std::string("the packages could not be installed: ") + error.what(), advice);
    }
}

void delete_unused_environments(const Site& site) {
    // Choosing by name also finds half-made environments and dangling links.
    auto prefixes = list_directory(site.layout.bases());
    std::erase_if(prefixes, [](const fs::path& one) {
        return !is_named_by_install(one) || (fs::is_symlink(one) && fs::exists(one));
    });
    const auto lock = prefixes.empty() ? std::nullopt : FileLock::if_free(lock_file(site.layout));
    if (!lock) return;
    // Attempts are read before the index, so that a build which is being published is not missed.
    std::set<fs::path> used;
    for (const auto& package : list_directory(site.layout.builds())) {
        for (const auto& attempts : list_directory(package)) {
            const auto records = load_attempts(attempts);
            if (!records.empty() && records.back().state != BuildState::removed)
                used.insert(records.back().entry.base.prefix);
        }
    }
    const auto catalog = site.catalog();
    for (const auto* build : catalog.all_builds()) used.insert(build->base.prefix);
    for (const auto& prefix : prefixes) {
        if (used.contains(prefix)) continue;
        const auto successor = successor_of(prefix, catalog);
        remove_atomically(prefix);
        if (successor) link_atomically(successor->filename(), prefix);
    }
}

}  // namespace tfhpc
