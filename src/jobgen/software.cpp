#include "jobgen/software.hpp"

#include "audit/python_base.hpp"
#include "site/packages.hpp"

namespace tfhpc {
namespace {

struct ShellModule {
    std::string name;
    std::string directory{};  ///< the entry of MODULEPATH that it came from
    bool is_own = false;      ///< it is a build of this site

    [[nodiscard]] std::string package() const { return lower(name.substr(0, name.find('/'))); }
};

/// Lmod and Environment Modules both list what is loaded in these two variables, the oldest first.
std::vector<ShellModule> modules_of_shell(const Site& site) {
    const auto names = split(site.environment.text("LOADEDMODULES"), ':');
    const auto files = split(site.environment.text("_LMFILES_"), ':');
    std::vector<ShellModule> loaded;
    for (std::size_t i = 0; i < names.size(); ++i) {
        const auto at = i < files.size() ? files[i].rfind('/' + names[i]) : std::string::npos;
        const ShellModule one{names[i], at == std::string::npos ? "" : files[i].substr(0, at)};
        // The job needs nothing of the module that only brings the tfhpc command.
        if (!one.name.empty() && one.package() != "tfhpc") loaded.push_back(one);
    }
    auto entries = split(site.environment.text(loaded_modules_variable), ':');
    std::ranges::reverse(entries);
    for (const auto& entry : entries) {
        const auto at = entry.find('@');
        if (at == std::string::npos || !is_same_file(entry.substr(at + 1), site.layout.root))
            continue;
        const auto name = entry.substr(0, at);
        const auto listed = std::ranges::find(loaded, name, &ShellModule::name);
        // Under `tfhpc run --module`, only tfhpc's own variable has it.
        (listed == loaded.end() ? loaded.emplace_back(ShellModule{name}) : *listed).is_own = true;
    }
    return loaded;
}

bool has_package(const fs::path& prefix, const Strings& imports) {
    try {
        const fs::path packages = describe_base(prefix).site_packages;
        return std::ranges::any_of(
            imports, [&](const std::string& name) { return fs::is_directory(packages / name); });
    } catch (const InputError&) {
        return false;
    }
}

class SoftwareChooser {
public:
    SoftwareChooser(const Site& site, const Catalog& catalog)
        : site_(site),
          catalog_(catalog),
          packages_(site.resources),
          shell_(modules_of_shell(site)) {}

    JobSoftware choose(const std::optional<std::string>& typed) {
        find_environments();
        if (!typed) {
            follow_the_shell();
        } else if (lower(*typed) == "none") {
            std::erase_if(shell_, std::mem_fn(&ShellModule::is_own));
        } else {
            insist_on(catalog_.resolve(*typed));
        }
        list_modules();
        if (!result_.own_modules.empty()) result_.base_of_venv = base_under_venv(main_module());
        return result_;
    }

private:
    [[nodiscard]] const std::string& main_module() const { return result_.own_modules[0]; }

    [[nodiscard]] std::optional<UserEnvironment> active(const char* variable, bool is_conda) const {
        const auto prefix = site_.environment.get(variable);
        if (!prefix) return std::nullopt;
        if (!fs::is_directory(*prefix)) {
            throw InputError(std::string(variable) + " names " + *prefix + ", which is not there",
                             "Deactivate that environment, or activate it where it is now.");
        }
        const auto python = site_.environment.find_program("python");
        const bool is_first = python && is_same_file(python->parent_path(), *prefix + "/bin");
        return UserEnvironment{absolute_path(*prefix), is_conda, !is_first && !shell_.empty()};
    }

    void find_environments() {
        result_.venv = active("VIRTUAL_ENV", false);
        result_.conda = active("CONDA_PREFIX", true);
        // conda's installer activates `base` in every shell, so that alone is no choice of the
        // user.
        if (result_.conda && site_.environment.text("CONDA_DEFAULT_ENV") == "base" &&
            std::ranges::none_of(packages_.all(), [&](const Package& package) {
                return has_package(result_.conda->prefix, package.imports);
            }))
            result_.conda.reset();
    }

    [[nodiscard]] std::optional<Base> base_under_venv(const std::string& module) const {
        if (!result_.venv) return std::nullopt;
        const auto& prefix = result_.venv->prefix;
        const auto settings = read_start(prefix / "pyvenv.cfg", mebibyte).value_or("");
        const auto version = catalog_.builds_of(module)[0]->name.version_module();
        for (const auto* build : catalog_.builds_with_retired(version)) {
            const fs::path python = build->base.python;
            if (is_same_file(prefix / "bin/python", python) ||
                settings.starts_with("home = " + python.parent_path().string() + '\n'))
                return build->base;
        }
        return std::nullopt;
    }

    [[nodiscard]] std::string default_module() const {
        const bool has_the_usual =
            catalog_.series.empty() || catalog_.default_of(default_package()) != nullptr;
        return catalog_.resolve(site_.config.jobs.module.value_or(
            has_the_usual ? default_package() : catalog_.series[0].package));
    }

    /// The module whose Python made the virtual environment: the site's default, if that one did.
    [[nodiscard]] std::optional<std::string> module_under_venv() const {
        if (catalog_.builds.empty()) return std::nullopt;
        Strings modules{default_module()};
        for (const auto& build : catalog_.builds) add_once(modules, build.name.version_module());
        const auto found = std::ranges::find_if(
            modules, [&](const std::string& one) { return base_under_venv(one).has_value(); });
        return found == modules.end() ? std::nullopt : std::optional(*found);
    }

    void follow_the_shell() {
        const auto environment = result_.python_environment();
        // A module whose package the shell does not import would only keep the job off good nodes.
        std::erase_if(shell_, [&](ShellModule& one) {
            if (!one.is_own) return false;
            one.name = catalog_.resolve(one.name);
            if (!environment || base_under_venv(one.name) ||
                !has_package(environment->prefix, catalog_.builds_of(one.name)[0]->imports))
                return false;
            result_.warnings.push_back("the job leaves out " + one.name + ", since " +
                                       environment->title() + " has its own copy");
            return true;
        });
        if (std::ranges::any_of(shell_, &ShellModule::is_own)) return;
        if (environment) {
            if (const auto module = module_under_venv()) shell_.push_back({*module, "", true});
            return;
        }
        for (const auto& one : shell_) {
            if (!contains(mapped(packages_.all(), &Package::name), one.package())) continue;
            result_.warnings.push_back(one.name + " is not one of this site's tfhpc modules, so " +
                                       "the job may land where it does not run");
            return;
        }
        shell_.push_back({default_module(), "", true});
        result_.is_default = true;
    }

    /// Loads `module` last, and drops what cannot be loaded with it or would hide its Python.
    void insist_on(const std::string& module) {
        const auto bases_of = [&](const std::string& name) {
            return mapped(catalog_.builds_of(name), [](auto* build) { return build->base.prefix; });
        };
        const ShellModule wanted{module, "", true};
        Strings dropped;
        for (const auto& one : shell_) {
            const bool has_another_python =
                one.is_own && !has_any_of(bases_of(one.name), bases_of(module));
            if (one.package() != wanted.package() && !has_another_python) continue;
            dropped.push_back(one.name);
            if (!one.is_own || one.package() != wanted.package())
                result_.warnings.push_back("the job leaves out " + one.name + " for " + module);
            for (const auto* build : one.is_own ? catalog_.builds_of(one.name) : Builds{})
                append(dropped, build->base.modules);
        }
        std::erase_if(shell_, [&](const ShellModule& one) { return contains(dropped, one.name); });
        shell_.push_back(wanted);
        result_.own_modules = {module};

        const auto environment = result_.python_environment();
        if (base_under_venv(module)) {
            result_.venv->is_behind_modules = false;
        } else {
            result_.venv.reset();
            if (environment) {
                result_.warnings.push_back("the job will not use the Python of " +
                                           environment->title() + ", but that of " + module +
                                           ". To use it, leave out --module");
            }
        }
        if (result_.conda) result_.conda->is_behind_modules = true;
    }

    void list_modules() {
        auto& own = result_.own_modules;
        for (const auto& one : shell_) {
            if (one.is_own && one.package() == default_package()) add_once(own, one.name);
        }
        for (const auto& one : shell_) {
            if (one.is_own) add_once(own, one.name);
        }
        auto* list = &result_.modules_before;
        for (const auto& one : shell_) {
            if (one.is_own && one.name == main_module()) {
                list = &result_.modules_after;
            } else if (!contains(site_.config.jobs.also_load, one.name)) {
                list->push_back(one.name);
                if (!one.directory.empty()) add_once(result_.module_directories, one.directory);
            }
        }
    }

    const Site& site_;
    const Catalog& catalog_;
    Packages packages_;
    std::vector<ShellModule> shell_;
    JobSoftware result_;
};

}  // namespace

std::optional<UserEnvironment> JobSoftware::python_environment() const {
    if (venv && !venv->is_behind_modules) return venv;
    const bool has_python = conda && fs::exists(conda->prefix / "bin/python");
    return has_python && !conda->is_behind_modules ? conda : std::nullopt;
}

std::string JobSoftware::in_a_sentence() const {
    Strings parts;
    if (!own_modules.empty())
        parts.push_back(own_modules[0] + (is_default ? " (the site's default)" : ""));
    auto others = modules_before;
    append(others, modules_after);
    if (!others.empty()) parts.push_back(join(others, " "));
    for (const auto& environment : {conda, venv}) {
        if (environment) parts.push_back(environment->title());
    }
    return "The job uses " + (parts.empty() ? "no module or environment" : join(parts, ", and "));
}

JobSoftware software_of_shell(const Site& site, const Catalog& catalog,
                              const std::optional<std::string>& module) {
    return SoftwareChooser(site, catalog).choose(module);
}

}  // namespace tfhpc
