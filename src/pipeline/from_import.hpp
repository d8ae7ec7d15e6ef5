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
    std::string release;  ///< of the package in an environment: its version, with no suffix
    Audit audit;          ///< of the wheel and its base together
    std::optional<fs::path> wheel;
    fs::path proof;
    std::optional<InputError> overruled;  ///< thrown unless a proof can bear out a low --isa
};

/// Reads the files and works out the module's name. Changes nothing. Throws InputError for bad
/// input, and Error where the code does not decide the level and the admin has not stated it.
ImportFindings examine_import(const Site& site, const ImportRequest& request);

Attempt start_import(const Site& site, const Inventory& inventory, const ImportFindings& findings,
                     Publishing publishing);

/// Deletes an attempt that the disk has no room to finish, unless its files are served.
void discard_import(const Site& site, const BuildRecord& record);

/// Reads a build's code again, after its base has changed. Says why its name is no longer true, or
/// why it cannot load at all.
std::optional<std::string> why_misnamed(const Site& site, const BuildRecord& record);

}  // namespace tfhpc
