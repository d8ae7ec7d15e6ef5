#include "render/modulefiles.hpp"

#include <unistd.h>

#include "render/module_help.hpp"
#include "render/module_system.hpp"
#include "render/template.hpp"
#include "site/packages.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

using Modulefiles = std::map<std::string, std::string>;

constexpr std::string_view tcl_cookie = "#%Module";

std::string render(const Site& site, const std::string& name, Language language,
                   const TemplateData& data) {
    return render_template(site.resources.template_file("modulefiles", name + ".mustache"),
                           language, data);
}

/// Adds PATH.lua for Lmod, and PATH for Environment Modules. Lmod prefers the first, and
/// Environment Modules passes over a file without its cookie, so both can use one directory.
void add_both(Modulefiles& files, const Site& site, const std::string& path,
              const std::string& kind, TemplateData data) {
    files[path + ".lua"] = render(site, kind + ".lua", Language::lua, data);
    // Earlier releases wrote no Tcl, so an admin may have put a file of their own here.
    const auto file = site.layout.modulefiles() / path;
    if (read_start(file, tcl_cookie.size()) == tcl_cookie && !is_written_by_tfhpc(file)) return;
    data.texts["procedures"] = trim(render(site, "procedures.tcl", Language::tcl, data));
    files[path] = std::string(tcl_cookie) + "\n# Written by tfhpc, which overwrites any change.\n" +
                  render(site, kind + ".tcl", Language::tcl, data);
}

std::vector<TemplateData> list_of(const Strings& names) {
    std::vector<TemplateData> list;
    for (const auto& name : names) list.push_back({.texts = {{"name", name}}});
    return list;
}

/// The modules that have no build left, each with the last one that it lost.
std::map<std::string, const RetiredBuild*> removed_modules(const Catalog& catalog) {
    std::map<std::string, const RetiredBuild*> removed;
    for (const auto& retired : catalog.retired) {
        for (const auto& module : retired.build.name.modules()) {
            if (catalog.builds_of(module).empty()) removed[module] = &retired;
        }
    }
    return removed;
}

/// Whether `name` is to one of the modules as tensorflow/1.12 is to tensorflow/1.12.3.
bool begins_one_of(const Strings& modules, const std::string& name) {
    return std::ranges::any_of(modules, [&](const std::string& module) {
        return module.starts_with(name + '.') || module.starts_with(name + '-');
    });
}

/// What to tell those who load a version that is gone.
std::string what_to_load(const Catalog& catalog, const BuildName& gone) {
    const auto successor = catalog.successor_of(gone);
    return successor ? "Use " + *successor + " instead."
                     : "`module avail " + gone.package + "` shows what is left.";
}

/// Lets a module load only in the jobs that were submitted before its removal.
void mark_as_removed(const Catalog& catalog, const std::string& module, const RetiredBuild& last,
                     TemplateData& data) {
    data.flags["is_removed"] = true;
    data.texts["instead"] = what_to_load(catalog, last.build.name);
    data.flags["has_next_job"] = last.next_job.has_value();
    data.texts["next_job"] = std::to_string(last.next_job.value_or(0));
    // A job that may load it is older than the removal, and the launcher must take it for that.
    auto first = last.since;
    for (const auto& one : catalog.retired) {
        if (one.build.name.has_module(module) && !one.removed_as.empty() &&
            one.removed_as == last.removed_as)
            first = std::min(first, one.since);
    }
    data.texts["as_of"] = std::to_string(first - 1);
}

/// The series' names, and the bare ones. A queued job may also name a removed version by its start,
/// as in tensorflow/2.19, and the module tools pass over hidden modules for such a name.
std::map<std::string, std::string> aliases_for(const Catalog& catalog, const Strings& released) {
    auto aliases = catalog.aliases(true);
    const auto removed = removed_modules(catalog);
    for (const auto& [module, last] : removed) {
        if (module != last->build.name.version_module() || last->build.is_hidden) continue;
        for (auto dot = module.find('.', module.find('/')); dot != std::string::npos;
             dot = module.find('.', dot + 1)) {
            const auto start = module.substr(0, dot);
            if (!begins_one_of(released, start) && catalog.builds_with_retired(start).empty())
                aliases[start] = std::max(aliases[start], module, natural_less);
        }
    }
    return aliases;
}

TemplateData module_data(const Site& site, const Catalog& catalog, const Packages& packages,
                         const std::string& module) {
    auto builds = catalog.builds_of(module);
    if (builds.empty()) builds = catalog.builds_with_retired(module);
    const auto& best = *builds.front();
    const auto& lowest = builds.back()->base;
    Strings targets;
    Strings bases;
    auto dependencies = best.base.modules;
    for (const auto* build : builds) {
        targets.push_back(build->name.variant());
        add_once(bases, build->base.prefix);
        // The modulefile loads what all builds need, and the launcher adds the rest.
        std::erase_if(dependencies,
                      [&](const auto& name) { return !contains(build->base.modules, name); });
    }
    const auto package = packages.about(best);
    TemplateData data{
        .texts = {{"module", module},
                  {"package", best.name.package},
                  {"version", best.name.version},
                  {"description", best.description},
                  {"targets", join(targets, ", ")},
                  {"base", lowest.prefix},
                  {"bases", join(bases, ":")},
                  {"as_of", std::to_string(catalog.last_retirement())},
                  {"python_directory", site.layout.commands(best.name.version_module())},
                  {"launcher_directory", site.layout.runtime_programs()},
                  {"hook_directory", site.layout.hook_for(lowest.abi)},
                  {"help_file", module_help_file(site.layout, module)},
                  {"site", site.layout.root}},
        .flags = {{"is_" + best.name.package, true}},
        .lists = {{"dependencies", list_of(dependencies)},
                  {"conflicts", list_of(package.conflicts)}}};
    data.set_if("family", package.family.value_or(""));
    data.set_if("notice", catalog.notice_for(module).value_or(""));
    data.set_if("ends_on", catalog.end_of(module).value_or(""));
    if (data.flags["has_ends_on"]) data.texts["instead"] = what_to_load(catalog, best.name);
    return data;
}

/// Lmod reads each Tcl .modulerc too, and hands its path to Tcl without quotes.
bool would_trip_lmod(const Site& site) {
    const auto path = site.layout.modulefiles().string();
    const auto system = module_system(site);
    return shell_word(path) != path && (system.is_lmod() || system.program().empty());
}

/// Whether a folder or a file on MODULEPATH holds modules, and none of any site of tfhpc.
bool holds_other_modules(const fs::path& path) {
    if (::access(path.c_str(), R_OK) != 0) return false;
    return !fs::is_directory(path) ||
           (!is_written_by_tfhpc(path / ".modulerc.lua") && !list_directory(path).empty());
}

}  // namespace

bool is_written_by_tfhpc(const fs::path& file) {
    const auto start = read_start(file, 100).value_or("");
    return start.starts_with("-- Written by tfhpc") ||
           start.starts_with(std::string(tcl_cookie) + "\n# Written by tfhpc");
}

std::map<std::string, fs::path> other_modules(const Site& site, const Catalog& catalog) {
    std::map<std::string, fs::path> found;
    for (const fs::path directory : shared_module_system(site).directories()) {
        if (is_same_file(directory, site.layout.modulefiles())) continue;
        for (const auto& build : catalog.builds) {
            const auto& package = build.name.package;
            for (const auto& path : {directory / package, directory / (package + ".lua")}) {
                if (holds_other_modules(path)) found.emplace(package, path);
            }
        }
    }
    return found;
}

Modulefiles render_modulefiles(const Site& site, const Catalog& catalog) {
    const Packages packages(site.resources);
    const auto modules = catalog.modules();
    const auto released = filtered(modules, [&](auto& name) { return catalog.is_released(name); });
    auto aliases = aliases_for(catalog, released);
    const auto others = other_modules(site, catalog);
    const auto leaves_default = [&](const std::string& package) {
        return !contains(package, '/') && aliases.contains(package) &&
               !site.config.modules.is_default.value_or(!others.contains(package));
    };
    const auto add_default = [&](TemplateData& data, const std::string& package) {
        data.flags["leaves_default"] = leaves_default(package);
        if (leaves_default(package)) data.texts["default"] = aliases.at(package);
    };

    Modulefiles files;
    std::map<std::string, TemplateData> by_package;
    const auto hide = [&](const std::string& module) {
        by_package[module.substr(0, module.find('/'))].lists["removed"].push_back(
            {.texts = {{"module", module}},
             .flags = {{"begins_another", begins_one_of(released, module)}}});
    };
    // With no default, the module tools would give the bare name to the highest version.
    for (const auto& series : catalog.series) {
        const auto& package = series.package;
        const auto has_it = [&](const std::string& name) {
            return name.starts_with(package + '/');
        };
        if (!series.is_default || aliases.contains(package) ||
            std::ranges::none_of(released, has_it))
            continue;
        aliases[package] = package + "/no-default";
        add_both(
            files, site, aliases[package], "no-default",
            {.texts = {{"package", package},
                       {"module", series.module()},
                       {"instead", what_to_load(catalog, {package, series.version, "", {}})}}});
        hide(aliases[package]);
    }
    for (const auto& module : modules) {
        auto data = module_data(site, catalog, packages, module);
        const auto package = data.texts["package"];
        add_default(data, package);
        add_both(files, site, module, "module", data);
        by_package[package].lists["modules"].push_back({.texts = {{"name", module}}});
        if (!contains(released, module)) hide(module);
    }
    for (const auto& [module, last] : removed_modules(catalog)) {
        auto data = module_data(site, catalog, packages, module);
        mark_as_removed(catalog, module, *last, data);
        add_both(files, site, module, "module", data);
        hide(module);
    }
    add_both(files, site, "tfhpc/" TFHPC_VERSION, "tfhpc",
             {.texts = {{"version", TFHPC_VERSION},
                        {"programs", site.resources.prefix / "bin"},
                        {"site", site.layout.root}}});
    for (const auto& [alias, module] : aliases) {
        if (leaves_default(alias)) continue;
        const auto slash = alias.find('/');
        const auto version = slash == std::string::npos ? "default" : alias.substr(slash + 1);
        by_package[alias.substr(0, slash)].lists["aliases"].push_back(
            {.texts = {{"module", module}, {"version", version}}});
    }
    for (auto& [package, data] : by_package) {
        data.texts["package"] = package;
        add_default(data, package);
        add_both(files, site, package + "/.modulerc", "modulerc", data);
        if (would_trip_lmod(site)) files.erase(package + "/.modulerc");
    }
    return files;
}

}  // namespace tfhpc
