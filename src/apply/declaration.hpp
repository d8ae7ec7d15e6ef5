#pragma once

#include "pipeline/compile.hpp"
#include "pipeline/from_import.hpp"
#include "pipeline/install_request.hpp"

namespace tfhpc {

/// One [[serve]] table of site.toml. docs/apply.md explains each key.
struct ServeTable {
    Settings settings;
    Origin way = Origin::installed;
    std::string source{};  ///< the value of `install`, `recipe` or `import`, as it is written

    // Only the one that goes with `way` is filled in.
    InstallArguments install{};
    BuildRequest recipe{};
    ImportRequest imported{};

    Strings groups{};
    Publishing publishing{};
    std::optional<std::string> remove_on{};
    bool is_current = false;
    bool is_default = false;

    /// Whether its end date has come.
    [[nodiscard]] bool has_ended() const;
    /// Equal for tables that ask for the same builds, whatever their stage.
    [[nodiscard]] std::string identity() const;
    /// The error of a command that was run for this table, with the table's place in the file.
    [[nodiscard]] Error failure(const std::string& cause, const std::string& hint) const;
};

/// The key that names each way.
const char* key_for(Origin way);

/// The tables of the site's site.toml. Throws InputError for the first mistake.
std::vector<ServeTable> read_declaration(const Site& site);

}  // namespace tfhpc
