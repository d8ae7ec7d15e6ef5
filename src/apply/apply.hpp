#pragma once

#include "apply/outcome.hpp"

// `tfhpc apply`.
namespace tfhpc {

/// Makes the site serve what site.toml declares. A mistake in that file throws InputError before
/// anything is made. Any other failure stops only its own table.
ApplyOutcome apply_declaration(const Site& site, const ApplyOptions& options);

struct Adoption {
    std::string tables{};  ///< the text that is added to site.toml
    ApplyOutcome outcome{};
};

/// Adds a table to site.toml for all that is served but not declared, and locks its packages.
Adoption adopt_what_is_served(const Site& site, bool is_dry_run);

}  // namespace tfhpc
