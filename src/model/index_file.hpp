#pragma once

#include "model/catalog.hpp"
#include "model/site_layout.hpp"

// Reads and writes index.json. Every job depends on it, so a spare copy is kept.
namespace tfhpc {

/// Nothing if the site has published nothing. If the spare copy was read, `warnings` says so.
std::optional<Catalog> load_index(const SiteLayout& site, Strings& warnings);

/// Writes the index, its spare copy and its parts.
void save_index(const SiteLayout& site, const Catalog& catalog);

}  // namespace tfhpc
