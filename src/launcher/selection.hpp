#pragma once

#include <optional>
#include <string>

#include "model/choice.hpp"
#include "model/site_layout.hpp"

namespace tfhpc {

/// The build that this node gets from one loaded module.
struct Selection {
    SiteLayout site;
    std::string module;
    PublishedBuild build;            ///< the best that runs here, or a fallback if none does
    std::optional<Error> refusal{};  ///< why no build runs here, if none does
    Strings other_site_packages{};   ///< of the package's other bases with the same Python
    bool is_hidden = false;          ///< the user's Python has a copy of its own, which comes first
    bool records_use = false;        ///< its site does

    /// The directory that Python imports the build from.
    [[nodiscard]] SiteLayout::Path library() const {
        return build.directory ? site.root / *build.directory
                               : SiteLayout::Path(build.base.site_packages);
    }
};

struct Selections {
    std::vector<Selection> chosen;       ///< the most recently loaded module first
    std::optional<ThreadPolicy> policy;  ///< of the first module's site
    Strings warnings;
    Environment::Variables variables{};  ///< what the command must be given for these to hold
    Strings mixes{};  ///< warnings of other stacks' modules, which do not wait for an import
};

/// Why a build's Python cannot be started, as when an imported environment has moved.
std::optional<Error> fault_of_base(const PublishedBuild& build);

/// Chooses a build for each loaded module. Give `python_abi` if the Python is running already.
Selections select_builds(const Environment& environment, const std::string& python_abi = {});

}  // namespace tfhpc
