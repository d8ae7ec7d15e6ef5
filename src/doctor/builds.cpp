#include "doctor/checks.hpp"
#include "model/json.hpp"
#include "pipeline/proof_state.hpp"
#include "pipeline/record.hpp"
#include "pipeline/retirement.hpp"
#include "pipeline/wheel_check.hpp"
#include "site/packages.hpp"
#include "site/recipe.hpp"
#include "support/dates.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

/// A recipe may have been deleted since, or moved on to another version. One that only has a fault
/// is another finding.
bool recipe_still_makes(const Site& site, const PublishedBuild& entry) {
    if (!contains(site.resources.recipe_names(), *entry.recipe) && !fs::exists(*entry.recipe))
        return false;
    try {
        const auto recipe = load_recipe(*entry.recipe, site.resources,
                                        parse_target(entry.name.target.text(), site.isa()));
        return recipe.package == entry.name.package && recipe.version == entry.name.version;
    } catch (const InputError&) {
        return true;
    }
}

/// An import takes the attempt's own copies of the wheel and the proof, if `wheel` is none.
std::optional<Strings> arguments_to_import(const PublishedBuild& entry, const fs::path& attempt,
                                           const std::optional<fs::path>& wheel) {
    if (!fs::exists(entry.base.prefix)) return std::nullopt;
    Strings command{"import", entry.base.prefix};
    if (entry.directory) {
        const auto copies = list_directory(attempt / "wheel");
        if (!wheel && copies.empty()) return std::nullopt;
        command.back() = wheel ? *wheel : copies[0];
        append(command, {"--base", entry.base.prefix});
    }
    append(command, {"--package", entry.name.package, "--isa", entry.name.level});
    if (const auto dash = entry.name.version.find('-'); dash != std::string::npos)
        append(command, {"--suffix", entry.name.version.substr(dash + 1)});
    for (const auto& module : entry.base.modules) append(command, {"--base-module", module});
    if (read_start(attempt / "proof.py", 1).value_or("").empty()) {
        command.emplace_back("--unproved");
    } else {
        append(command, {"--proof", attempt / "proof.py"});
    }
    return command;
}

/// The command that makes the same build again, with `more` options. If nothing can, it is the one
/// that removes the build.
std::string command_to_repeat(const Site& site, const Catalog& catalog, const PublishedBuild& entry,
                              const fs::path& attempt, const Strings& more = {},
                              const std::optional<fs::path>& wheel = {}) {
    std::optional<Strings> arguments;
    if (entry.origin == Origin::installed) {
        arguments = arguments_to_install(entry);
    } else if (!entry.recipe) {
        arguments = arguments_to_import(entry, attempt, wheel);
    } else if (recipe_still_makes(site, entry)) {
        arguments = {"build", *entry.recipe, "--target", entry.name.target.text()};
    }
    if (!arguments) return site.command({"remove", entry.name.module()});
    // A record keeps the stage that it began with, and the index knows of a release since.
    if (entry.is_hidden && !catalog.is_released(entry.name.version_module()))
        arguments->emplace_back("--hidden");
    append(*arguments, more);
    return site.command(*arguments);
}

std::string command_to_repeat(const Site& site, const Catalog& catalog, const BuildRecord& record,
                              Strings more = {}) {
    if (record.is_rehearsal()) more.emplace_back("--rehearse");
    const auto origin = record.provenance.find("imported_from");
    const bool is_there = origin != record.provenance.end() && fs::is_regular_file(origin->second);
    return command_to_repeat(site, catalog, record.entry, record.directory, more,
                             is_there ? std::optional<fs::path>(origin->second) : std::nullopt);
}

void check_record(const std::function<void()>& load, const std::function<Diagnosis()>& remedy,
                  Diagnoses& found) {
    try {
        load();
    } catch (const NewerFormatError& error) {
        found.push_back({"newer-record", error.full_text(), "module avail tfhpc"});
    } catch (const Error& error) {
        auto& finding = found.emplace_back(remedy());
        finding.id = "damaged-record";
        finding.what = error.what();
    }
}

void check_attempt(const Site& site, const Catalog& catalog, const fs::path& attempt,
                   Diagnoses& found) {
    const auto file = attempt / "build.json";
    const auto remedy = [&] {
        Diagnosis finding{"", "", "rm " + shell_word(file.string())};
        for (const auto& build : catalog.builds) {
            if (attempt.parent_path() != attempts_directory(site.layout, build.name)) continue;
            finding.command.insert(0, command_to_repeat(site, catalog, build, attempt) + " && ");
            finding.module = build.name.module();
        }
        return finding;
    };
    if (fs::exists(file)) check_record([&] { BuildRecord::load(attempt); }, remedy, found);
}

void check_node_record(const Site& site, const fs::path& file, Diagnoses& found) {
    const auto remedy = [&] {
        // The node need not be one of Slurm's, so it is not named to --cluster.
        auto command = site.command({"survey", "--forget", file.stem()});
        if (site.uses_slurm()) command += " && " + site.command({"survey", "--cluster"});
        return Diagnosis{"", "", command, true, "", {file.stem()}};
    };
    check_record([&] { read_record<Node>(file); }, remedy, found);
}

void check_served(const Site& site, const Catalog& catalog, const PublishedBuild& build,
                  const BuildRecord& record, Diagnoses& found) {
    const auto& base = build.base;
    const auto module = record.module();
    const auto again = [&](const Strings& more = {}) {
        return command_to_repeat(site, catalog, record, more);
    };
    const bool is_whole = fs::exists(base.python) && fs::exists(base.site_packages);
    if (!is_whole && site.layout.owns(base.prefix)) {
        found.push_back({"damaged-build", "the base of " + module + " is gone from " + base.prefix,
                         "rm -rf " + shell_word(base.prefix) + " && " + again(), true, module});
    } else if (!is_whole) {
        found.push_back({"damaged-build",
                         module + " cannot start, since " +
                             change_in_base(site, build).value_or("its base is gone") +
                             ". Put it back, or run this and import it from where it is now",
                         site.command({"remove", module}), true, module});
    } else if (const auto damage = damage_in(record)) {
        found.push_back(
            {"damaged-build", module + " is damaged: " + *damage, again(), true, module});
    } else if (const auto change = change_in_base(site, build)) {
        found.push_back({"base-changed", module + " may no longer work, since " + *change,
                         site.command({"prove", module}), true, module});
    } else if (record.proofs.empty() && !ProofState::of(record).time) {
        const bool has_script = !read_start(record.directory / "proof.py", 1).value_or("").empty();
        found.push_back({"unproved", module + " is published without a proof",
                         again(has_script ? Strings{} : Strings{"--proof", "SCRIPT"}), true,
                         module});
    }
}

void check_latest(const Site& site, const Catalog& catalog, const BuildRecord& record,
                  Diagnoses& found) {
    const auto module = record.module();
    const auto problem = [&](const char* id, const std::string& what, const Strings& more = {}) {
        auto command = command_to_repeat(site, catalog, record, more);
        // An earlier attempt that is served must not go because a later one came to nothing.
        const bool would_lose = command == site.command({"remove", module}) &&
                                catalog.find(record.entry.name) != nullptr;
        if (would_lose) command = site.command({"logs", module});
        found.push_back({id, module + what, command, !would_lose, module});
    };
    if (record.is_active()) {
        found.push_back({"under-way", module + " is " + name_of(record.state),
                         site.command({"status"}), false, module});
    } else if (record.state == BuildState::unproved) {
        problem("unproved", " is not published, since no node could prove it", {"--unproved"});
    } else if (record.state == BuildState::failed) {
        problem("failed-build", " failed: " + record.detail + ". `" +
                                    site.command({"logs", module}) + "` tells more");
    } else if (record.state == BuildState::published &&
               catalog.builds_with_retired(module).empty()) {
        problem("not-served", " is not in the index");
    }
}

/// Nothing runs by itself, so what has had its time waits for the next command that publishes.
void check_dates(const Site& site, const Catalog& catalog, Diagnoses& found) {
    for (const auto& build : catalog.builds) {
        if (!has_come(build.ends_on)) continue;
        const auto module = build.name.module();
        found.push_back({"removal-due", module + " was to be removed on " + *build.ends_on,
                         site.command({"modules"}), true, module});
    }
    auto copy = catalog;
    Strings expired;
    for (const auto& build : take_expired_builds(site, copy))
        add_once(expired, build.name.module());
    for (const auto& module : expired) {
        found.push_back({"expired-files",
                         "the old files of " + module + " have had their grace, and can be freed",
                         site.command({"modules"}), false, module});
    }
}

}  // namespace

Diagnoses check_records(const Site& site, const Catalog& catalog) {
    Diagnoses found;
    if (fs::exists(site.layout.index_file()) || fs::exists(site.layout.spare_index_file())) {
        const auto command = catalog.builds.empty() && catalog.retired.empty()
                                 ? "rm " + shell_word(site.layout.index_file().string())
                                 : site.command({"modules"});
        check_record([&] { read_record<Catalog>(site.layout.index_file()); },
                     [&] {
                         return Diagnosis{"", "", command};
                     },
                     found);
    }
    for (const auto& file : list_directory(site.layout.nodes())) {
        if (file.extension() == ".json") check_node_record(site, file, found);
    }
    for (const auto& package : list_directory(site.layout.builds())) {
        for (const auto& attempts : list_directory(package)) {
            for (const auto& attempt : list_directory(attempts))
                check_attempt(site, catalog, attempt, found);
        }
    }
    return found;
}

Diagnoses check_builds(const Site& site, const Catalog& catalog) {
    Diagnoses found;
    for (const auto& build : catalog.builds) {
        const auto attempts = attempts_directory(site.layout, build.name);
        auto records = load_attempts(attempts);
        if (const auto* served = served_attempt(records, catalog)) {
            check_served(site, catalog, build, *served, found);
        } else if (build.directory && !fs::exists(site.layout.root / *build.directory)) {
            found.push_back({"damaged-build", "the files of " + build.name.module() + " are gone",
                             command_to_repeat(site, catalog, build, attempts), true,
                             build.name.module()});
        }
    }
    for (const auto& record : latest_attempts(site.layout))
        check_latest(site, catalog, record, found);
    check_dates(site, catalog, found);
    if (catalog.builds.empty() && found.empty())
        found.push_back(
            {"no-build", "nothing is published", site.command({"build", "example-op"}), false});
    return found;
}

}  // namespace tfhpc
