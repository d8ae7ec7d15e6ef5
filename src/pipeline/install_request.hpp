#pragma once

#include "site/packages.hpp"

namespace tfhpc {

/// What `install` or `fetch` was given, as typed.
struct InstallArguments {
    std::string package;  ///< tensorflow, or tensorflow/2.19
    Strings with{};
    std::optional<std::string> python{};
    std::optional<std::string> suffix{};
};

struct InstallRequest {
    Package package;
    std::string version;  ///< the start of one, such as 2.19; empty for any
    Strings with;         ///< sorted
    std::optional<Version> python;
    std::string suffix;     ///< with its dash; empty for none
    bool is_exact = false;  ///< `version` is a whole one, so 2.0 does not take 2.0.1

    /// Throws InputError.
    static InstallRequest read(const InstallArguments& words, const Packages& packages);

    /// Whether a version such as 2.19.1 is among those asked for. A release candidate must be named
    /// in full.
    [[nodiscard]] bool takes(const std::string& candidate) const;
};

Strings installable_names(const Packages& packages);

/// Whether an argument of `fetch` names a package, and not a recipe.
bool names_a_package(const std::string& word, const Packages& packages);

}  // namespace tfhpc
