#pragma once

#include <functional>

#include "model/site_layout.hpp"

// Freeing space takes some: for locks, and for a new index. So a site holds a little back.
namespace tfhpc {

/// Makes the reserve if it is missing and there is room.
void keep_a_reserve(const SiteLayout& site);

/// Does `work`. If the disk or the quota is full, gives up the reserve and does it again.
void with_the_reserve(const SiteLayout& site, const std::function<void()>& work);

}  // namespace tfhpc
