#pragma once

#include "model/catalog.hpp"
#include "model/site_layout.hpp"

// index.json. Every job depends on it, so it is kept twice.
namespace tfhpc {

/// Nothing if the site has published nothing. If the spare had to serve, `warnings` says so.
std::optional<Catalog> load_index(const SiteLayout& site, Strings& warnings);

void save_index(const SiteLayout& site, const Catalog& catalog);

}  // namespace tfhpc
