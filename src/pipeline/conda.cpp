#include "pipeline/conda.hpp"

#include "audit/python_base.hpp"
#include "audit/wheel.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/download.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/solver.hpp"
#include "site/proxy.hpp"
#include "site/sharing.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/json.hpp"
#include "support/secrets.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

constexpr const char* finished_mark = ".tfhpc-specs";

fs::path conda_program(const Environment& environment) {
    for (const char* name : {"micromamba", "mamba", "conda"}) {
        if (const auto found = environment.find_program(name)) return *found;
    }
    throw Error("none of micromamba, mamba and conda is on PATH",
                "Install micromamba, which is one file (https://mamba.readthedocs.io), or give the "
                "recipe an existing compiler and base.");
}

fs::path package_list(const Site& site, const CondaSpecs& wanted) {
    return site.downloads() /
           ("conda-" + abbreviated(checksum_of_texts(wanted.identity())) + ".json");
}

/// Lists the packages in the site's downloads as conda's explicit format, and verifies them.
std::string explicit_list(const Site& site, const CondaSpecs& wanted) {
    std::string text = "@EXPLICIT\n";
    for (const auto& download : kept_conda_packages(site, wanted))
        text += "file://" + fetch_download(site, download).string() + '\n';
    return text;
}

/// Adds a package to the site's downloads, from conda's own cache if it is still there.
void keep_package(const Site& site, const Json& package, const Download& download) {
    const auto kept = download_path(site, download);
    const auto cached =
        fs::path(package.value("extracted_package_dir", "")).parent_path() / kept.filename();
    if (!fs::exists(kept) && fs::exists(cached) && checksum_of_file(cached) == download.sha256) {
        const TemporaryDirectory scratch(site.downloads());
        copy_readable(cached, scratch.path() / "copy");
        make_directories(kept.parent_path());
        fs::rename(scratch.path() / "copy", kept);
    }
    fetch_download(site, download);
}

/// The options keep the admin's own Python packages and pip settings out of it.
void install_wheels(const Site& site, const std::vector<Download>& wheels, const fs::path& prefix) {
    Invocation pip{{prefix / "bin/python", "-E", "-s", "-m", "pip", "--isolated", "install",
                    "--no-deps", "--no-index", "--no-cache-dir", "--force-reinstall"},
                   job_environment(site.environment),
                   prefix};
    for (const auto& wheel : wheels) pip.arguments.push_back(download_path(site, wheel));
    run_or_throw(pip);
}

/// The start of a command that makes an environment. Another architecture's needs micromamba, which
/// can do without running the environment's own Python.
Strings create_command(const Site& site, const std::string& arch) {
    if (arch == machine_architecture()) return {conda_program(site.environment), "create"};
    const auto platforms = CondaTable::load(site.resources, site.isa()).platforms;
    if (!platforms.contains(arch))
        throw Error("conda.toml names no platform for " + arch,
                    "Give the recipe a compiler and a base that such nodes have.");
    return {mamba_program(site.environment), "create", "--platform", platforms.at(arch),
            "--no-pyc"};
}

}  // namespace

Strings CondaSpecs::identity() const {
    auto parts = specs;
    // Sites have environments from before there were other architectures, and those keep their
    // names.
    if (arch != "x86_64") parts.push_back(arch);
    return parts;
}

void make_fit_to_share(const fs::path& prefix, const Environment& environment) {
    for (const auto& file : list_directory(prefix / "conda-meta")) {
        if (fs::is_regular_file(file))
            write_atomically(file, without_secrets(read_file(file, 256 * mebibyte), environment));
    }
    share_tree(prefix);
}

void make_conda_environment(const Site& site, const CondaSpecs& wanted, const fs::path& prefix,
                            const std::vector<Download>& wheels, const Solution& exact) {
    const auto finished = prefix / finished_mark;
    if (fs::exists(finished)) return;
    for (const auto& wheel : wheels) fetch_download(site, wheel);
    const FileLock lock(prefix.parent_path() / ("." + prefix.filename().string() + ".lock"));
    if (fs::exists(finished)) return;

    // An environment cannot be moved, so it is made in place and marked when it is whole. --quiet
    // is not used, since it hides why solving failed.
    const auto& [specs, arch] = wanted;
    const bool is_foreign = arch != machine_architecture();
    Invocation create{create_command(site, arch), environment_with_proxy(site)};
    auto& words = create.arguments;
    append(words, {"--yes", "--prefix", prefix});
    const TemporaryDirectory scratch;
    const auto list = scratch.path() / "packages.txt";
    if (!exact.packages.empty()) {
        write_atomically(list, with_local_files(site, exact, scratch.path()).explicit_list());
        append(words, {"--file", list});
    } else if (fs::exists(package_list(site, wanted))) {
        write_atomically(list, explicit_list(site, wanted));
        append(words, {"--offline", "--file", list});
    } else {
        append(words, {"--override-channels", "--channel", site.config.build.channel});
        append(words, specs);
    }
    // Else the solver may pick packages that are tuned to this machine's CPU, or need its glibc.
    create.environment.set("CONDA_OVERRIDE_ARCHSPEC", arch);
    create.environment.set("CONDA_OVERRIDE_GLIBC",
                           site.environment.get("CONDA_OVERRIDE_GLIBC").value_or("2.17"));
    report_progress("Installing " + join(specs, " ") + " from conda-forge" +
                    (is_foreign ? ", for " + arch : ""));
    remove_atomically(prefix);
    try {
        run_or_throw(create);
    } catch (const Error& error) {
        throw Error(error.what(),
                    "Check the packages' names. Without a network, run `tfhpc fetch RECIPE -o DIR` "
                    "elsewhere first.");
    }
    if (is_foreign) {
        for (const auto& wheel : wheels)
            install_wheel(download_path(site, wheel), describe_base(prefix).site_packages);
    } else if (!wheels.empty()) {
        install_wheels(site, wheels, prefix);
    }
    make_fit_to_share(prefix, create.environment);
    write_atomically(finished, join(specs, "\n") + '\n');
}

std::vector<Download> kept_conda_packages(const Site& site, const CondaSpecs& wanted) {
    std::vector<Download> downloads;
    const auto record = read_record_fields(package_list(site, wanted));
    for (const auto& package : record.at("packages"))
        downloads.push_back({package.at("url"), {}, package.at("sha256"), {}});
    return downloads;
}

Solution conda_packages_in(const Site& site, const CondaSpecs& wanted, const fs::path& prefix) {
    if (!fs::exists(prefix / finished_mark)) return {};
    auto solution = Solution::of_prefix(prefix);
    if (!fs::exists(package_list(site, wanted))) return solution;
    // conda's record of a package that came from a file says neither its origin nor its checksum.
    const auto kept = kept_conda_packages(site, wanted);
    for (auto& package : solution.packages) {
        const auto own = std::ranges::find(kept, package.file_name(), &Download::file_name);
        if (own == kept.end()) continue;
        package.url = own->url;
        package.sha256 = own->sha256;
    }
    return solution;
}

Strings conda_pins(const fs::path& prefix) {
    Strings pins;
    for (const auto& package : Solution::of_prefix(prefix).packages)
        pins.push_back(package.name + '=' + package.version + '=' + package.build);
    std::ranges::sort(pins, natural_less);
    return pins;
}

void keep_conda_packages(const Site& site, const CondaSpecs& wanted, const fs::path& prefix) {
    auto packages = Json::array();
    for (const auto& file : list_directory(prefix / "conda-meta")) {
        if (file.extension() != ".json") continue;
        const auto package = parse_json(read_file(file, 256 * mebibyte), file);
        const auto url = package.value("url", "");
        if (url.starts_with("file://") && fs::exists(package_list(site, wanted)))
            return;  // the environment was made from the kept packages
        if (!package.contains("sha256"))
            throw Error(file.string() + " gives no checksum for its package");
        keep_package(site, package, {url, {}, package.at("sha256"), {}});
        // Python comes first, since conda installs noarch packages into the Python that is there.
        packages.insert(package.at("name") == "python" ? packages.begin() : packages.end(),
                        Json{{"url", without_credentials(url)}, {"sha256", package.at("sha256")}});
    }
    write_record(package_list(site, wanted), {{"specs", wanted.specs}, {"packages", packages}});
}

}  // namespace tfhpc
