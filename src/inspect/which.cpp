#include "inspect/which.hpp"

#include "launcher/record_use.hpp"
#include "pipeline/base.hpp"
#include "support/console.hpp"
#include "support/json.hpp"
#include "support/process.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

/// The package of the latest loaded module. A custom op has no file in packages/, and its users ask
/// about the package that it extends.
Package package_to_look_for(const Site& site, const Selections& builds) {
    const Packages packages(site.resources);
    for (const auto& chosen : builds.chosen) {
        if (auto package = packages.about(chosen.build); package.conda_name) return package;
    }
    return packages.about(default_package());
}

fs::path python_on_path(const Environment& environment, const Package& package) {
    auto python = environment.find_program("python");
    if (!python) python = environment.find_program("python3");
    if (!python) throw Error("there is no python on PATH", "Load a " + package.title + " module.");
    return *python;
}

/// Asking which copy would run is no use of it.
Environment unrecorded(Environment environment) {
    environment.set(unrecorded_variable, "1");
    return environment;
}

PythonFacts ask_python(const Site& site, const Package& package) {
    const auto python = python_on_path(site.environment, package);
    const auto outcome =
        run_program({{python, site.resources.shipped("python/tfhpc_which.py"), package.imports[0]},
                     unrecorded(site.environment)},
                    {}, std::chrono::minutes(2));
    const auto lines = split(trim(outcome.output), '\n');
    if (outcome.status != 0 || lines.empty()) {
        throw Error(python.string() + " does not start here: it exits with status " +
                        std::to_string(outcome.status),
                    std::string(trim(outcome.errors)));
    }
    const auto json = parse_json(lines.back(), python);
    return {json.at("python"),
            json.at("prefix"),
            json.at("is_venv"),
            json.at("user_site"),
            json.at("copies"),
            json.at("numpy"),
            json.at("refusal").get<std::optional<std::string>>(),
            json.at("path")};
}

/// The loaded module that a directory is part of, where modules install under their own names, as
/// EasyBuild's do.
std::optional<std::string> module_of(const fs::path& directory, const Environment& environment) {
    for (const auto& module : split(environment.text("LOADEDMODULES"), ':')) {
        if (has_substring(directory.string() + '/', '/' + module + '/')) return module;
    }
    return std::nullopt;
}

/// Why the loaded module's Python is not the one that runs, and how to get it.
std::pair<std::string, std::string> why_another_python(const PythonFacts& facts,
                                                       const std::string& loaded,
                                                       const Environment& environment) {
    const auto why = loaded + " is loaded, but another Python comes before its own on PATH";
    if (facts.is_venv)
        return {why + ": that of the virtual environment " + facts.prefix,
                "deactivate it, or make it again with the module's python"};
    if (const auto other = module_of(facts.prefix, environment))
        return {why + ": that of the module " + *other,
                "module unload " + *other + ", and the modules that need it"};
    if (environment.get("CONDA_PREFIX") == facts.prefix)
        return {why + ": that of the conda environment " + facts.prefix, "conda deactivate"};
    return {why, "load " + loaded + " after you change PATH"};
}

/// A file in the current directory that `import` would take for something that the package needs.
std::optional<fs::path> own_namesake(const PythonFacts& facts) {
    for (const std::string name : {"numpy", "random", "logging", "inspect", "copy", "enum", "json",
                                   "platform", "signal", "string", "token", "tokenize", "typing"}) {
        if (!facts.path.empty() && fs::is_regular_file(fs::path(facts.path[0]) / (name + ".py")))
            return fs::path(facts.path[0]) / (name + ".py");
    }
    return std::nullopt;
}

/// The first directory on sys.path that hides some of the build's own packages, and their names.
std::pair<std::string, Strings> hidden_dependencies(const PythonFacts& facts,
                                                    const Selection& chosen) {
    const fs::path own = chosen.build.base.site_packages;
    for (const auto& directory : facts.path) {
        if (is_same_file(directory, own)) break;
        if (&directory == facts.path.data() || is_same_file(directory, chosen.library()) ||
            directory.starts_with(chosen.build.base.prefix + '/'))
            continue;
        Strings names;
        std::error_code unreadable;
        for (const auto& entry : fs::directory_iterator(directory, unreadable)) {
            const auto name = entry.path().filename().string();
            const bool is_module = !has_substring(name, ".") || name.ends_with(".py");
            if (is_module && !starts_with_any(name, {"_", "pip", "setuptools", "pkg_resources"}) &&
                fs::exists(own / name, unreadable))
                names.push_back(entry.path().stem());
        }
        std::ranges::sort(names);
        if (!names.empty()) return {directory, names};
    }
    return {};
}

/// Why this directory's copy is the one, and how to get the module's instead.
std::pair<std::string, std::string> origin_of(const fs::path& directory, const PythonFacts& facts,
                                              const Environment& environment,
                                              const Package& package) {
    const auto is = [&](const std::string& other) { return is_same_file(directory, other); };
    const auto& prefix = facts.prefix;
    const auto entries = split(environment.text("PYTHONPATH"), ':');
    if (is(facts.user_site))
        return {"it is your own, from pip install --user",
                "pip uninstall " + package.pypi + ", or export PYTHONNOUSERSITE=1"};
    if (std::ranges::any_of(entries, is)) {
        const auto module = module_of(directory, environment);
        if (module)
            return {"the module " + *module + " put it on PYTHONPATH", "module unload " + *module};
        return {"it is on your PYTHONPATH", "take it off PYTHONPATH"};
    }
    if (is(".")) return {"it is in the current directory", "change directory"};
    if (facts.is_venv)
        return {"it is in the virtual environment " + prefix,
                "pip uninstall " + package.pypi + " there, or deactivate it"};
    if (fs::exists(fs::path(prefix) / "conda-meta"))
        return {"it is in the conda environment " + prefix, "conda deactivate, and load a module"};
    return {"it is installed with this Python", "load a " + package.title + " module"};
}

/// Packages from elsewhere may or may not work in place of the build's own, and only an import
/// tells. Nothing if there are none, or it succeeds.
std::optional<Fit::Finding> trial_import(const Site& site, const PythonFacts& facts,
                                         const Package& package, const Selection& chosen) {
    const auto [directory, names] = hidden_dependencies(facts, chosen);
    if (names.empty()) return std::nullopt;
    const auto outcome = run_program({{python_on_path(site.environment, package), "-c",
                                       "import sys; del sys.path[0]; import " + package.imports[0]},
                                      unrecorded(site.environment)},
                                     {}, std::chrono::minutes(5));
    if (outcome.status == 0) return std::nullopt;
    auto other = package;
    other.pypi = join(names, " ");
    const auto [why, remedy] = origin_of(directory, facts, site.environment, other);
    return Fit::Finding{"the import fails, with " + in_words(names) + " from " + directory +
                            " in place of the module's own (" + why + ")",
                        remedy};
}

/// `build` is set if the package is a module's copy. That copy was checked when it was published,
/// so only a numpy from elsewhere is read.
Fit fit_here(const Site& site, const PythonFacts& facts, const fs::path& package,
             const PublishedBuild* build) {
    auto setting = setting_on(site, std::nullopt);
    setting.library_path = site.environment.text("LD_LIBRARY_PATH");
    try {
        setting.base = describe_base(facts.prefix);
    } catch (const InputError& error) {
        report_warning(error.what());
    }
    auto audit = build != nullptr ? Audit{build->needs, {}, {}, {}} : audit_path(package, setting);
    // TensorFlow 1.15 and 2.0 keep their code beside the package.
    if (const auto core = package.string() + "_core"; build == nullptr && fs::is_directory(core))
        audit.merge(audit_path(core, setting));
    if (const auto& numpy = facts.numpy; !numpy.empty() && fs::is_directory(numpy[0])) {
        if (build == nullptr ||
            !is_same_file(fs::path(numpy[0]).parent_path(), build->base.site_packages))
            audit.merge(audit_path(numpy[0], setting));
    }
    return fit(audit.needs, survey_this_machine(site));
}

}  // namespace

PackageInUse locate_package(const Package& package, const PythonFacts& facts,
                            const Selections& builds, const Environment& environment) {
    PackageInUse found{package, facts.python};
    if (!facts.copies.empty()) found.location = facts.copies[0];
    if (facts.refusal) {
        found.why = "the loaded module refuses to import it";
        found.fit.blockers = {{*facts.refusal}};
    } else if (!found.location) {
        found.remedy = "load a " + package.title + " module";
        for (const auto& chosen : builds.chosen) {
            if (chosen.build.name.package == package.name)
                std::tie(found.why, found.remedy) =
                    why_another_python(facts, chosen.module, environment);
        }
        if (const auto venv = environment.get("VIRTUAL_ENV"); venv && !fs::exists(*venv)) {
            found.why = "the active virtual environment " + *venv + " is not there: it was moved";
            found.remedy = "make it again where it now is";
        }
        found.fit.blockers = {{"", found.remedy}};
    }
    if (found.fit.is_blocked()) return found;

    found.hidden.assign(facts.copies.begin() + 1, facts.copies.end());
    const auto directory = fs::path(*found.location).parent_path();
    std::tie(found.why, found.remedy) = origin_of(directory, facts, environment, package);
    for (const auto& chosen : builds.chosen) {
        if (!found.build && is_same_file(directory, chosen.build.base.site_packages))
            found.why = "it is in the base of the module " + chosen.module;
        if (!is_same_file(directory, chosen.library())) continue;
        found.build = chosen.build;
        found.why = "the module " + chosen.module + " chose " + chosen.build.name.module() +
                    " for this node";
    }
    if (found.location->ends_with(".py")) {
        found.fit.blockers = {{"it is a file of your own, and not " + package.title, "rename it"}};
    } else if (const auto file = own_namesake(facts)) {
        found.fit.blockers = {{file->string() + " hides the module " + file->stem().string() +
                                   ", which " + package.title + " imports",
                               "rename that file"}};
    }
    return found;
}

PackageInUse which_package(const Site& site) {
    const auto builds = select_builds(site.environment);
    for (const auto* warnings : {&builds.mixes, &builds.warnings}) {
        for (const auto& warning : *warnings) report_warning(warning);
    }
    const auto package = package_to_look_for(site, builds);
    const auto facts = ask_python(site, package);
    auto found = locate_package(package, facts, builds, site.environment);
    if (found.fit.is_blocked()) return found;
    for (const auto& chosen : builds.chosen) {
        if (!found.build || chosen.build.name.module() != found.build->name.module()) continue;
        if (const auto failure = trial_import(site, facts, package, chosen)) {
            found.fit.blockers = {*failure};
            return found;
        }
    }
    found.fit = fit_here(site, facts, *found.location, found.build ? &*found.build : nullptr);
    for (auto* findings : {&found.fit.blockers, &found.fit.unknowns, &found.fit.jit}) {
        for (auto& finding : *findings) finding.remedy = found.remedy;
    }
    return found;
}

}  // namespace tfhpc
