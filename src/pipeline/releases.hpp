#pragma once

#include "pipeline/catalog_changes.hpp"
#include "site/site.hpp"

// `tfhpc promote`: releasing a version, making it current, and bringing it back.
namespace tfhpc {

struct PromotionRequest {
    std::string module;
    bool is_default = false;     ///< the package's bare name then loads its series
    bool keeps_current = false;  ///< its series stays with the version that it has
    bool is_hidden = false;      ///< it is to be staged, not released
};

struct Promotion {
    BuildName name;
    Strings restored{};       ///< the builds that had been removed
    bool was_hidden = false;  ///< before this
    bool was_ending = false;  ///< it had an end date, which is dropped
    std::vector<MovedName> moved{};
    /// For each version that a name has left, where that one ran and this one does not.
    std::map<std::string, Strings> lost_nodes{};
};

/// Undoes a module's removal or deprecation, releases its version, and makes that the current one
/// of its series. Throws InputError.
Promotion promote_in(Catalog& catalog, const PromotionRequest& request,
                     const std::vector<Node>& nodes);

/// Does `promote_in` to the site's index, and writes the modulefiles.
Promotion promote_module(const Site& site, const PromotionRequest& request);

/// Stages a version again. Throws InputError if it is the default and others are released.
inline void hide_version(const Site& site, const std::string& module) {
    promote_module(site, {.module = module, .is_hidden = true});
}

}  // namespace tfhpc
