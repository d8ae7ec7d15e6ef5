#pragma once

#include "audit/audit.hpp"
#include "pipeline/attempt.hpp"

namespace tfhpc {

struct ImportRequest {
    std::string path;                 ///< a wheel, or an environment that is used where it lies
    std::optional<std::string> base;  ///< for a wheel
    Strings base_modules;
    std::optional<std::string> package;  ///< the one to publish from an environment
    std::optional<std::string> suffix;
    std::optional<std::string> level;  ///< stated by the admin
    std::optional<std::string> proof;
    Publishing publishing{};
};

/// What is to be imported, as read from its files.
struct ImportFindings {
    PublishedBuild entry;
    Audit audit;  ///< of the wheel and its base together
    std::optional<fs::path> wheel;
    fs::path proof;
    std::optional<InputError> overruled;  ///< thrown unless a proof can bear out a low --isa
};

/// Reads the files and works out the module's name. Changes nothing. Throws InputError for bad
/// input, and Error where the code does not decide the level and the admin has not stated it.
ImportFindings examine_import(const Site& site, const ImportRequest& request);

Attempt start_import(const Site& site, const Inventory& inventory, const ImportFindings& findings,
                     Publishing publishing);

}  // namespace tfhpc
