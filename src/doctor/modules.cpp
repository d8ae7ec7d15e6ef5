#include "doctor/checks.hpp"
#include "launcher/loading.hpp"
#include "model/json.hpp"
#include "pipeline/commands.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/runtime.hpp"
#include "render/module_system.hpp"
#include "render/modulefiles.hpp"
#include "render/template.hpp"
#include "site/coverage.hpp"
#include "support/process.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

/// The first file that `tfhpc modules` would write anew.
std::optional<fs::path> first_stale_file(const Site& site, const Catalog& catalog) {
    const auto differs = [](const fs::path& file, const std::string& bytes) {
        return read_start(file, bytes.size() + 1) != bytes;
    };
    if (Json(catalog) != Json(with_the_sites_settings(site, catalog)))
        return site.layout.index_file();
    for (const auto& [copy, original] : runtime_files(site, catalog)) {
        if (differs(copy, read_file(original, 256 * mebibyte))) return copy;
    }
    for (const auto& link : command_links(site.layout, catalog)) {
        if (!fs::exists(link)) return link;
    }
    if (differs(get_module_file(site.layout), render_get_module(site)))
        return get_module_file(site.layout);
    for (const auto& [name, text] : render_modulefiles(site, catalog)) {
        if (differs(site.layout.modulefiles() / name, text))
            return site.layout.modulefiles() / name;
    }
    return std::nullopt;
}

/// The admin's module system, or else one that is installed in its usual place.
ModuleSystem module_system_to_try(const Site& site) {
    auto system = module_system(site);
    if (!system.program().empty()) return system;
    const std::string lmod = "/usr/share/lmod/lmod/libexec/lmod";
    const auto modulecmd = site.environment.find_program("modulecmd");
    if (modulecmd && !fs::exists(lmod)) {
        system.settings.set("MODULES_CMD", *modulecmd);
    } else {
        system.settings.set("LMOD_CMD", lmod);
    }
    return system;
}

/// Loads a module in the admin's environment. The output is what `TFHPC_MODULES` then holds.
Outcome try_to_load(const Site& site, const ModuleSystem& system, const std::string& module) {
    auto environment = site.environment;
    for (const auto& [name, value] : system.settings.variables()) environment.set(name, value);
    if (const auto ours = site.layout.modulefiles().string(); !contains(system.directories(), ours))
        prepend(environment, "MODULEPATH", ours);
    for (const char* name : {"LMOD_IGNORE_CACHE", "MODULES_IGNORE_CACHE"})
        environment.set(name, "1");
    environment.unset("BASH_ENV");
    // Another module of the package, which the admin has loaded, might conflict or be taken for it.
    const std::string script = R"sh(
        [[ -z $LOADEDMODULES ]] || eval "$("$1" bash unload "${2%%/*}")" &>/dev/null
        eval "$("$1" bash load "$2" || echo false)" >&2 && echo "$TFHPC_MODULES")sh";
    return run_program({{"/bin/bash", "-c", script, "bash", system.program(), module}, environment},
                       {}, std::chrono::minutes(1));
}

std::string brief_errors(const Outcome& outcome) {
    constexpr std::size_t longest = 200;
    return join(words(outcome.errors), " ").substr(0, longest);
}

/// The modulefiles are known to be what their templates give. So versions load alike unless they
/// differ in package, stage or the modules that they need, and one of each kind is enough. Lmod
/// reads the whole tree at each start, so to load them all would take quadratic time.
void load_each_kind(const Site& site, const Catalog& catalog, const ModuleSystem& system,
                    Diagnoses& found) {
    std::map<std::tuple<std::string, bool, bool, Strings>, Strings> kinds;
    for (const auto& [module, version] : split_by_version(catalog)) {
        Strings needed;
        for (const auto& build : version.builds) {
            for (const auto& other : build.base.modules) add_once(needed, other);
        }
        const auto& first = version.builds[0];
        kinds[{first.name.package, first.is_hidden, version.end_of(module).has_value(), needed}]
            .push_back(module);
    }
    const std::string look = system.is_lmod() ? "module --ignore_cache spider " : "module show ";
    for (const auto& [kind, modules] : kinds) {
        const auto outcome = try_to_load(site, system, modules[0]);
        if (outcome.status == 0) continue;
        const auto& needed = std::get<Strings>(kind);
        const auto others = modules.size() > 1
                                ? " (like " + counted(modules.size() - 1, "other version") + ')'
                                : "";
        found.push_back(
            {"module-fails", modules[0] + others + " does not load: " + brief_errors(outcome),
             look + shell_words(needed.empty() ? Strings{modules[0]} : needed), true, modules[0]});
    }
}

/// Whether each name that the cluster's own modules share goes to whom site.toml says.
void check_bare_names(const Site& site, const Catalog& catalog, const ModuleSystem& system,
                      Diagnoses& found) {
    const auto& wish = site.config.modules.is_default;
    const auto directory = shell_word(site.layout.modulefiles().string());
    for (const auto& [package, folder] : other_modules(site, catalog)) {
        // With only hidden versions, or its default removed, tfhpc has nothing under the bare name.
        const auto* usual = catalog.default_of(package);
        if (usual == nullptr || !catalog.is_released(usual->module())) continue;
        const auto loaded = try_to_load(site, system, package).output;
        const bool is_ours = has_substring(':' + loaded, ':' + package + '/');
        const auto what = "`module load " + package + "` gives ";
        if (is_ours && wish != true) {
            found.push_back({"default",
                             what + "tfhpc's module, and not one of " + folder.string() +
                                 ". Mark a default there, and put this in all users' profile",
                             "module unuse " + directory + "; module use --append " + directory});
        } else if (!is_ours && wish == true) {
            found.push_back({"default",
                             what + "a module of " + folder.string() +
                                 ", in spite of modules.default. Mark no default there, and put "
                                 "this in all users' profile",
                             "module unuse " + directory + "; module use " + directory});
        } else if (!wish) {
            found.push_back({"default",
                             what + "a module of " + folder.string() +
                                 ". Set modules.default to true for tfhpc's, or to false to keep "
                                 "it so",
                             command_to_edit_settings(site), false});
        }
    }
}

/// Does what a user's job does if it inherits nothing, on this node.
void check_module_in_jobs(const Site& site, Diagnoses& found) {
    auto environment = job_environment(site.environment);
    environment.set("SLURM_NODELIST", "localhost");
    const auto script = command_to_get_module(site) + "\nmodule use " +
                        shell_word(site.layout.modulefiles().string());
    const auto outcome =
        run_program({{"/bin/bash", "-c", script}, environment}, {}, std::chrono::minutes(1));
    if (outcome.status == 0) return;
    const auto& init = site.config.modules.init;
    found.push_back(
        {"module-in-jobs",
         init ? "modules.init, " + init->string() +
                    ", gives jobs no `module`: " + brief_errors(outcome)
              : "the profile gives jobs no `module`. Set modules.init, or run this in a shell that "
                "has `module`",
         init ? command_to_edit_settings(site) : site.command({"modules"})});
}

/// An override of one tool's template does nothing for the other tool.
void check_module_templates(const Site& site, const ModuleSystem& system, Diagnoses& found) {
    const auto templates = site.layout.root / "templates";
    for (const auto& shipped : list_directory(site.resources.shipped("modulefiles"))) {
        if (shipped.stem().extension() != ".lua") continue;
        auto used = shipped.stem().stem().string() + ".tcl.mustache";
        auto unused = shipped.filename().string();
        if (system.is_lmod()) std::swap(used, unused);
        if (!fs::exists(templates / unused) || fs::exists(templates / used)) continue;
        found.push_back(
            {"module-template",
             (templates / unused).string() + " has no effect on " +
                 (system.is_lmod() ? "Lmod" : "Environment Modules") +
                 ". Change a copy of this too",
             shell_words({"cp", site.resources.shipped("modulefiles") / used, templates}), false});
    }
}

/// An override that was copied from an earlier release knows nothing of a version's stages.
void check_stages_in_templates(const Site& site, Diagnoses& found) {
    const std::map<std::string, std::string> sections{
        {"#has_notice", "tell users of an end date"},
        {"#is_removed", "refuse a removed version"},
        {"#removed", "keep hidden and removed versions out of `module avail`"}};
    for (const auto& shipped : list_directory(site.resources.shipped("modulefiles"))) {
        const auto own = site.layout.root / "templates" / shipped.filename();
        if (!fs::exists(own)) continue;
        Strings lacks;
        for (const auto& [section, effect] : sections) {
            if (has_substring(read_template(shipped), section) &&
                !has_substring(read_template(own), section))
                lacks.push_back(effect);
        }
        if (lacks.empty()) continue;
        found.push_back({"old-template",
                         own.string() + " does not " + join(lacks, ", or ") +
                             ". Copy that from the shipped one",
                         shell_words({"diff", own, shipped}), false});
    }
}

}  // namespace

Diagnoses check_modules(const Site& site, const Catalog& catalog) {
    Diagnoses found;
    const auto system = module_system_to_try(site);
    const bool has_modules = fs::exists(system.program());
    if (!has_modules) {
        // On one machine, `tfhpc run --module` may be all that is wanted.
        found.push_back({"lmod",
                         "there is no Lmod or Environment Modules at " + system.program() +
                             ", so `module load` will not work",
                         site.environment.find_program("dnf") ? "sudo dnf install Lmod"
                                                              : "sudo apt-get install lmod",
                         site.uses_slurm()});
    }
    if (catalog.builds.empty()) return found;
    if (const auto file = first_stale_file(site, catalog)) {
        found.push_back(
            {"stale", file->string() + " is missing or out of date", site.command({"modules"})});
    } else if (has_modules) {
        load_each_kind(site, catalog, system, found);
        check_bare_names(site, catalog, system, found);
        check_module_in_jobs(site, found);
        check_module_templates(site, system, found);
        check_stages_in_templates(site, found);
    }
    for (const auto& arch : architectures_without_launcher(site.layout, catalog)) {
        found.push_back({"no-launcher",
                         "the site has no launcher for " + arch +
                             ". Build tfhpc on such a node, and run this there",
                         site.command({"modules"})});
    }
    const auto directory = site.layout.modulefiles().string();
    // cron's shell has no MODULEPATH, and `system` then has the one that an admin's last had.
    if (has_modules && !contains(system.directories(), directory)) {
        found.push_back({"modulepath",
                         "the modules are not on MODULEPATH. Put this in all users' profile",
                         "module use " + shell_word(directory), false});
    }
    return found;
}

}  // namespace tfhpc
