#pragma once

#include "site/site.hpp"

namespace tfhpc {

/// One self-contained HTML page of the released versions, for anyone to read. It holds no path,
/// since a path may name a user.
std::string status_page(const Site& site);

}  // namespace tfhpc
