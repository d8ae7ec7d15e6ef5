#pragma once

#include <string>

#include "launcher/budget.hpp"
#include "model/shipped.hpp"
#include "support/environment.hpp"

namespace tfhpc {

/// The inputs that thread pools are sized from.
struct Workload {
    int cpus = 1;
    std::optional<int> cores{};  ///< if those CPUs are threads of fewer cores
    bool uses_openmp = false;    ///< TensorFlow's own kernels use OpenMP, as in an MKL build
    bool is_confined = false;    ///< it can run only on CPUs that its job holds
    std::vector<PackageThreads> packages{
        default_threads()};  ///< the first gives the reported counts
};

/// Whether the kernel keeps this task, and those like it on the node, to the job's CPUs.
bool is_confined(const CpuBudget& budget, const CpuLimits& limits, const Environment& environment);

struct ThreadPlan {
    enum class Source { user, policy };

    int intra = 1;
    int inter = 1;
    Environment::Variables variables;  ///< includes the values that the user set
    std::map<std::string, Source> sources;
    Strings users_values;  ///< as NAME=value
    bool intra_is_users = false;
    Strings warnings;
};

/// Sizes all pools together. A value that the user set wins. One that an outer launcher set is
/// recomputed, since it was meant for another node or another share of CPUs. So is one that the
/// site's profile or PBS sets for everyone.
ThreadPlan plan_threads(const Workload& workload, const ThreadPolicy& policy,
                        const Environment& environment);

}  // namespace tfhpc
