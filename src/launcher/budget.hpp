#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "support/environment.hpp"

namespace tfhpc {

/// What bounds a process, whatever its job says.
struct CpuLimits {
    int mask = 1;  ///< the size of its affinity mask
    // These cost a look at a file, so they are asked only where they can matter.
    std::function<int()> machine = [] { return 1; };  ///< all the CPUs that are online
    std::function<std::optional<int>()> quota = [] { return std::nullopt; };
    std::optional<int> outside_jobs{};
    std::string host{};
};

/// How many logical CPUs this process may keep busy.
struct CpuBudget {
    int cpus = 1;
    std::string source;  ///< the variable that decided, or "affinity mask" and the like
    Strings warnings{};
};

/// Whether some scheduler has started this process.
bool is_in_a_job(const Environment& environment);

/// This task's share of its job, within the limits.
CpuBudget cpu_budget(const Environment& environment, const CpuLimits& limits);

/// How many processes Open MPI's mpirun, or MPICH's, has started on this node.
inline constexpr std::array<const char*, 2> mpirun_variables{"OMPI_COMM_WORLD_LOCAL_SIZE",
                                                             "MPI_LOCALNRANKS"};

/// The entry for one node in a list such as `4(x2),2`.
std::optional<int> entry_for_node(std::string_view list, std::int64_t node);

/// A count from 1 to a million.
std::optional<int> positive(std::string_view text);

}  // namespace tfhpc
