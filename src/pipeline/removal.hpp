#pragma once

#include "site/site.hpp"

// `tfhpc remove`.
namespace tfhpc {

struct Removal {
    std::string module;                  ///< one build, or a whole version
    std::vector<BuildName> served{};     ///< its published builds
    std::vector<BuildName> unserved{};   ///< those that are under way, or have failed
    std::vector<fs::path> unfinished{};  ///< directories with files of an import that was cut short
    Strings names{};                     ///< the modules and aliases that go with them
    Strings lost_nodes{};                ///< these get no build of the version any more
    Strings moved_nodes{};               ///< these get another
    std::optional<Series> emptied{};     ///< the series whose current version has no build left
    std::optional<std::string> successor{};
    Strings undo{};  ///< the arguments of the command that undoes it

    [[nodiscard]] bool is_empty() const {
        return served.empty() && unserved.empty() && unfinished.empty();
    }
};

/// What a removal would touch, which is nothing if it has been done. Throws InputError if the site
/// never had such a build or version.
Removal plan_removal(const Site& site, const std::string& module);

/// Cancels and deletes what is not served, and retires what is. With a later day in `on`, it only
/// gives the served builds that end date.
Removal remove_module(const Site& site, const std::string& module,
                      const std::optional<std::string>& on = {});

/// Removes what has reached its end date, frees what has had its grace, and brings the modules'
/// help up to date.
void remove_what_is_due(const Site& site);

}  // namespace tfhpc
