#include "pipeline/commands.hpp"

#include <unistd.h>

#include "pipeline/wheel_extras.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

/// Where a wheel's commands are installed.
fs::path scripts_of(const SiteLayout& site, const PublishedBuild& build) {
    return (site.root / *build.directory).parent_path() / "bin";
}

Strings commands_in(const fs::path& directory) {
    // A base in /usr offers only its Python, since its other commands are on PATH anyway.
    const bool is_systems = contains(words("/bin /usr/bin /usr/local/bin"), directory.string());
    Strings names;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(directory, unreadable)) {
        const auto name = entry.path().filename().string();
        if (name.starts_with('.') || name.starts_with("tfhpc") ||
            (is_systems && !name.starts_with("python")))
            continue;
        if (::access(entry.path().c_str(), X_OK) == 0 && !entry.is_directory())
            names.push_back(name);
    }
    return names;
}

}  // namespace

std::set<fs::path> command_links(const SiteLayout& site, const Catalog& catalog) {
    std::set<fs::path> links;
    std::map<fs::path, Strings> listed;
    for (const auto* build : catalog.all_builds()) {
        const auto commands = site.commands(build->name.version_module());
        const fs::path python = build->base.python;
        links.insert({commands / "python", commands / python.filename()});
        // The commands of a base that is away stay, or a user would get the next ones on PATH.
        if (std::error_code unreadable; !fs::exists(python, unreadable)) {
            for (const auto& link : list_directory(commands)) links.insert(link);
        }
        std::vector directories{python.parent_path()};
        if (build->directory) directories.push_back(scripts_of(site, *build));
        for (const auto& directory : directories) {
            if (!listed.contains(directory)) listed[directory] = commands_in(directory);
            for (const auto& name : listed[directory]) links.insert(commands / name);
        }
    }
    return links;
}

void write_commands(const SiteLayout& site, const Catalog& catalog) {
    // An earlier release may have installed only a wheel's library.
    for (const auto& build : catalog.builds) {
        if (!build.directory || fs::exists(scripts_of(site, build))) continue;
        const auto scripts = scripts_of(site, build);
        try {
            for (const auto& wheel : list_directory(scripts.parent_path() / "wheel")) {
                if (wheel.extension() == ".whl") install_wheel_extras(wheel, scripts.parent_path());
            }
        } catch (const InputError& error) {
            report_warning(build.name.module() + " is without its commands: " + error.what());
        }
    }
    const auto links = command_links(site, catalog);
    const auto launcher = site.runtime_programs() / "tfhpc-run";
    for (const auto& link : links)
        link_atomically(launcher.lexically_relative(link.parent_path()), link);
    for (const auto& package : list_directory(site.commands(""))) {
        for (const auto& version : list_directory(package)) {
            for (const auto& link : list_directory(version)) {
                if (!links.contains(link)) fs::remove(link);
            }
            std::error_code not_empty;
            fs::remove(version, not_empty);
        }
    }
}

}  // namespace tfhpc
