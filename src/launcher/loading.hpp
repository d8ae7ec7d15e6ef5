#pragma once

#include "model/choice.hpp"
#include "model/site_layout.hpp"

// Which modules are loaded, and loading them without Lmod.
namespace tfhpc {

struct LoadedModule {
    SiteLayout site;
    const Catalog* catalog;  ///< it may have only this module's version
    std::string module;
    /// Includes retired builds, which a job that predates their retirement may still get.
    Builds builds = catalog->builds_with_retired(module);

    [[nodiscard]] const BuildName& name() const { return builds.front()->name; }
    /// This module's entry in TFHPC_MODULES.
    [[nodiscard]] std::string entry() const { return module + '@' + site.root.string(); }
    /// The base prefix of each build.
    [[nodiscard]] Strings bases() const;
    /// With the site's other versions too, which takes long to read in a large site.
    [[nodiscard]] const Catalog& whole_catalog() const;
    /// The site-packages of the package's other bases with the same ABI. A virtual environment may
    /// have been made on any of them, and the hook swaps that one for the chosen base.
    [[nodiscard]] Strings other_site_packages(const PublishedBuild& chosen) const;
};

/// The loaded modules, the most recent first. Throws Error for one that its site does not have.
std::vector<LoadedModule> loaded_modules(const Environment& environment);

/// The warnings from reading the sites' indexes so far.
const Strings& index_warnings();

JobAge age_of_job(const Environment& environment);

/// Changes `environment` as `module load` would, and returns the notices that it would print.
/// Throws InputError if the modules conflict.
Strings load_modules(const SiteLayout& site, const Strings& names, Environment& environment);

/// Loads `version_module` if it is not loaded, as when its command is started by a full path.
void load_unless_loaded(const SiteLayout& site, const std::string& version_module,
                        Environment& environment);

/// If `tfhpc install` made `prefix`, lists its module as the loaded one, so that a Python started
/// from there by its full path gets a build. Does nothing if a module with this ABI is loaded.
void load_module_of_prefix(const std::string& prefix, const std::string& abi,
                           Environment& environment);

/// Puts an entry at the front of a search path, and removes any other copy of it.
void prepend(Environment& environment, const std::string& name, const std::string& entry);

/// The members of `items` that `others` has too.
Strings shared_with(Strings items, const Strings& others);

}  // namespace tfhpc
