#pragma once

#include "site/settings.hpp"

namespace tfhpc {

/// Whether a name in site.toml is `serve`, or was meant to be.
inline bool means_serve(std::string_view name) {
    return lower(name).starts_with("serv");
}

/// site.toml without its [[serve]] tables. Only `apply` reads those, so that no mistake in them,
/// even one of syntax, stops a user's command.
Settings load_without_serve(const fs::path& file);

}  // namespace tfhpc
