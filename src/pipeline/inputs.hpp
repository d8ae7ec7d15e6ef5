#pragma once

#include "model/catalog.hpp"
#include "pipeline/conda.hpp"
#include "site/recipe.hpp"
#include "site/site.hpp"

namespace tfhpc {

/// Where jobs find all that a recipe is built from.
struct BuildInputs {
    fs::path source;  ///< a tree or an archive
    bool source_is_tree = false;
    std::string source_checksum;
    std::vector<fs::path> patches;          ///< named by their checksums
    std::map<std::string, fs::path> tools;  ///< by kind: the prefixes of those that tfhpc fetches
    std::optional<fs::path> base_prefix;    ///< none for a base from modules
};

/// Copies a file or a source tree so that it appears whole or not at all, unless it is there.
void copy_into_place(const fs::path& from, const fs::path& to, Access access = Access::read);

/// Where the inputs will be. Changes nothing, and needs no network.
BuildInputs locate_inputs(const Site& site, const Recipe& recipe);

/// A tool or a base that comes from conda-forge.
struct CondaInput {
    CondaSpecs wanted;
    fs::path prefix;
    std::vector<Download> wheels{};
};

std::vector<CondaInput> conda_inputs(const Recipe& recipe, const BuildInputs& inputs);

/// Brings what is missing to those places. Local sources and patches are copied, so that editing
/// them does not change a queued build.
BuildInputs fetch_inputs(const Site& site, const Recipe& recipe);

/// Copies into the site's downloads all that `fetch_inputs` needs to work without a network.
void keep_inputs(const Site& site, const Recipe& recipe, const BuildInputs& inputs);

}  // namespace tfhpc
