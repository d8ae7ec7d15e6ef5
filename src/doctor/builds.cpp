#include <algorithm>
#include <functional>

#include "build/record.hpp"
#include "build/wheel_check.hpp"
#include "doctor/checks.hpp"
#include "model/json.hpp"
#include "site/schedulers.hpp"
#include "support/hostlist.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

/// The command that made an attempt. It takes what it can from the attempt's own copies.
std::string command_to_repeat(const PublishedBuild& entry, const fs::path& attempt,
                              const std::optional<fs::path>& wheel = {}) {
    if (entry.recipe)
        return shell_words({"tfhpc", "build", *entry.recipe, "--target", entry.name.target});
    Strings command{"tfhpc", "import", entry.base.prefix};
    if (entry.directory) {
        const auto copies = list_directory(attempt / "wheel");
        command.back() = wheel.value_or(copies.empty() ? "WHEEL" : copies[0]);
        command.insert(command.end(), {"--base", entry.base.prefix});
    }
    command.insert(command.end(), {"--package", entry.name.package, "--isa", entry.name.level});
    if (const auto dash = entry.name.version.find('-'); dash != std::string::npos)
        command.insert(command.end(), {"--suffix", entry.name.version.substr(dash + 1)});
    for (const auto& module : entry.base.modules)
        command.insert(command.end(), {"--base-module", module});
    if (read_start(attempt / "proof.py", 1).value_or("").empty()) {
        command.emplace_back("--unproved");
    } else {
        command.insert(command.end(), {"--proof", attempt / "proof.py"});
    }
    return shell_words(command);
}

std::string command_to_repeat(const BuildRecord& record) {
    const auto origin = record.provenance.find("imported_from");
    const bool is_there = origin != record.provenance.end() && fs::is_regular_file(origin->second);
    return command_to_repeat(record.entry, record.directory,
                             is_there ? std::optional<fs::path>(origin->second) : std::nullopt);
}

void check_record(const std::function<void()>& load, const std::string& command, Ailments& found) {
    try {
        load();
    } catch (const NewerFormatError& error) {
        found.push_back({"newer-record", error.full_text(), "module avail tfhpc"});
    } catch (const Error& error) {
        found.push_back({"damaged-record", error.what(), command});
    }
}

void check_attempts(const Site& site, const Catalog& catalog, const fs::path& attempts,
                    Ailments& found) {
    for (const auto& attempt : list_directory(attempts)) {
        const auto file = attempt / "build.json";
        auto command = "rm " + shell_word(file.string());
        for (const auto& build : catalog.builds) {
            if (attempts == attempts_directory(site.layout, build.name))
                command = command_to_repeat(build, attempt) + " && " + command;
        }
        if (fs::exists(file)) check_record([&] { BuildRecord::load(attempt); }, command, found);
    }
}

void check_served(const Site& site, const BuildRecord& record, Ailments& found) {
    const auto& base = record.entry.base;
    const auto again = command_to_repeat(record);
    if (!fs::exists(base.python) || !fs::exists(base.site_packages)) {
        const bool is_ours = fs::path(base.prefix).parent_path() == site.layout.bases();
        found.push_back({"damaged-build",
                         "the base of " + record.module() + " is gone from " + base.prefix,
                         is_ours ? "rm -rf " + shell_word(base.prefix) + " && " + again
                                 : "tfhpc remove " + record.module()});
    } else if (const auto damage = damage_in(record)) {
        found.push_back({"damaged-build", record.module() + " is damaged: " + *damage, again});
    } else if (record.proofs.empty()) {
        const bool has_script = !read_start(record.directory / "proof.py", 1).value_or("").empty();
        found.push_back({"unproved", record.module() + " is published without a proof",
                         has_script ? again : again + " --proof SCRIPT"});
    }
}

void check_latest(const BuildRecord& record, Ailments& found) {
    if (record.is_active()) {
        found.push_back(
            {"under-way", record.module() + " is " + name_of(record.state), "tfhpc status", false});
    } else if (record.state == BuildState::unproved) {
        found.push_back({"unproved",
                         record.module() + " is not published, since no node could prove it",
                         command_to_repeat(record) + " --unproved"});
    } else if (record.state == BuildState::failed) {
        found.push_back({"failed-build",
                         record.module() + " failed: " + record.detail + ". `tfhpc logs " +
                             record.module() + "` tells more",
                         command_to_repeat(record)});
    }
}

/// A recipe for more builds of a version: its own, or else the shipped one of that release.
std::string recipe_for(const Site& site, const Catalog& catalog, const std::string& module) {
    const auto builds = catalog.builds_of(module);
    for (const auto* build : builds) {
        if (build->recipe) return *build->recipe;
    }
    const auto& name = builds[0]->name;
    const auto wanted =
        name.package + '-' + Version::find_in(name.version).value_or(Version()).first(2).text();
    auto known = site.resources.recipe_names();
    std::erase_if(known,
                  [&](const std::string& one) { return !one.starts_with(name.package + '-'); });
    const auto next = std::find_if(known.begin(), known.end(), [&](const std::string& one) {
        return !natural_less(one, wanted);
    });
    return known.empty() ? "" : next == known.end() ? known.back() : *next;
}

void check_coverage(const Site& site, const Catalog& catalog, Ailments& found) {
    auto nodes = site.nodes();
    if (std::any_of(nodes.begin(), nodes.end(),
                    [](const Node& node) { return !node.partitions.empty(); }))
        std::erase_if(nodes, [](const Node& node) { return node.partitions.empty(); });
    const auto groups = group_nodes(nodes, site.policy).groups;
    std::set<std::string> versions;
    for (const auto& build : catalog.builds) {
        const auto module = build.name.version_module();
        if (!versions.insert(module).second) continue;
        for (const auto& group : groups) {
            Strings without;
            bool has_other = true;
            for (const auto& node : group.nodes) {
                if (catalog.choose(module, node) != nullptr) continue;
                without.push_back(node.name);
                has_other =
                    has_other && std::any_of(catalog.builds.begin(), catalog.builds.end(),
                                             [&](const auto& other) {
                                                 return other.name.package == build.name.package &&
                                                        may_run(other.needs, node);
                                             });
            }
            if (without.empty()) continue;
            const auto recipe = recipe_for(site, catalog, module);
            found.push_back({"no-build", module + " has no build for " + compress_hostlist(without),
                             recipe.empty() ? "tfhpc import WHEEL"
                                            : shell_words({"tfhpc", "build", recipe, "--group",
                                                           group.target.name()}),
                             !has_other});
        }
    }
}

}  // namespace

Ailments check_records(const Site& site, const Catalog& catalog) {
    Ailments found;
    if (fs::exists(site.layout.index_file()) || fs::exists(site.layout.spare_index_file())) {
        check_record([&] { read_record<Catalog>(site.layout.index_file()); },
                     catalog.builds.empty() && catalog.retired.empty()
                         ? "rm " + shell_word(site.layout.index_file().string())
                         : "tfhpc modules",
                     found);
    }
    const bool uses_slurm = Schedulers(site).preferred() == "slurm";
    for (const auto& file : list_directory(site.layout.nodes())) {
        const auto name = shell_word(file.stem().string());
        if (file.extension() != ".json") continue;
        check_record(
            [&] { read_record<Node>(file); },
            (uses_slurm ? "tfhpc survey --cluster --nodes " : "tfhpc survey --forget ") + name,
            found);
    }
    for (const auto& package : list_directory(site.layout.builds())) {
        for (const auto& attempts : list_directory(package))
            check_attempts(site, catalog, attempts, found);
    }
    return found;
}

Ailments check_builds(const Site& site, const Catalog& catalog) {
    Ailments found;
    for (const auto& build : catalog.builds) {
        std::optional<BuildRecord> served;
        const auto attempts = attempts_directory(site.layout, build.name);
        for (auto& attempt : load_attempts(attempts)) {
            if (attempt.state == BuildState::published &&
                attempt.entry.directory == build.directory)
                served = std::move(attempt);
        }
        if (served) {
            check_served(site, *served, found);
        } else if (build.directory && !fs::exists(site.layout.root / *build.directory)) {
            found.push_back({"damaged-build", "the files of " + build.name.module() + " are gone",
                             build.recipe ? command_to_repeat(build, attempts)
                                          : "tfhpc remove " + build.name.module()});
        }
    }
    for (const auto& record : latest_attempts(site.layout)) {
        check_latest(record, found);
        if (record.state == BuildState::published && catalog.builds_of(record.module()).empty())
            found.push_back({"not-served", record.module() + " is not in the index",
                             command_to_repeat(record)});
    }
    if (catalog.builds.empty() && found.empty())
        found.push_back({"no-build", "nothing is published", "tfhpc build example-op", false});
    check_coverage(site, catalog, found);
    return found;
}

}  // namespace tfhpc
