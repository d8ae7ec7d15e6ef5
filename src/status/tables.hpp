#pragma once

#include "status/site_status.hpp"

namespace tfhpc {

/// The versions, what each group gets, what there is to say of single builds, and the leftovers.
std::string status_tables(const Site& site, const SiteStatus& status);

}  // namespace tfhpc
