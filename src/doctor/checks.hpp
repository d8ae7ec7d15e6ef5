#pragma once

#include "site/site.hpp"

// Each check looks at one side of a site, and changes nothing that is published.
namespace tfhpc {

struct Diagnosis {
    std::string id;
    std::string what;
    std::string command;     ///< the shell command that mends it
    bool is_problem = true;  ///< false for a note, which leaves the exit status 0
    std::string module{};    ///< the version or the build that it is about, if any
    Strings nodes{};
};

using Diagnoses = std::vector<Diagnosis>;

/// Runs all the checks below, and lists the problems before the notes. `open` reads the site's
/// settings, and an error in those is a finding too.
Diagnoses examine_site(const SiteLayout& layout, const std::function<Site()>& open,
                       bool sends_jobs);

/// The finding for an error in a file that people write. Its command edits that file.
Diagnosis configuration_diagnosis(const SiteLayout& site, const Error& error);

/// The site's own recipes, tables and templates, and what site.toml refers to.
Diagnoses check_configuration(const Site& site, const Catalog& catalog);

/// Whether all can read the site, and only its owner change it.
Diagnoses check_permissions(const Site& site, const Catalog& catalog);

/// The controller, and whether the survey covers its nodes. With `sends_jobs`, also whether each
/// node sees the site and is still as it was surveyed.
Diagnoses check_cluster(const Site& site, bool sends_jobs);

/// Lmod, the modulefiles, and the site's copy of the launcher.
Diagnoses check_modules(const Site& site, const Catalog& catalog);

/// Stored records that cannot be read.
Diagnoses check_records(const Site& site, const Catalog& catalog);

/// Builds that are damaged, changed, failed or unproved, and those whose time is up.
Diagnoses check_builds(const Site& site, const Catalog& catalog);

/// Nodes that have no build, or cannot use their GPUs.
Diagnoses check_coverage(const Site& site, const Catalog& catalog);

/// The command that opens site.toml in the admin's editor.
std::string command_to_edit_settings(const Site& site);

}  // namespace tfhpc
