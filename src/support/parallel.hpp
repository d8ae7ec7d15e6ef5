#pragma once

#include <cstddef>
#include <functional>

namespace tfhpc {

/// Calls `act` for each index below `count`, the lowest first. Calls may nest: all share one
/// allowance of CPUs, and one that falls idle joins whichever still has work. Passes on an
/// exception once the calls under way have ended.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& act);

}  // namespace tfhpc
