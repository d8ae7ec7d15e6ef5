#pragma once

#include "model/node.hpp"
#include "support/environment.hpp"
#include "support/files.hpp"

namespace tfhpc {

/// The CPU and the glibc of this machine, read now and not from a survey.
Node this_node(const Environment& environment);

/// Whether a scheduler has given this job a GPU, and the user has not hidden it.
bool holds_a_gpu(const Environment& environment);

inline constexpr const char* allow_cpu_variable = "TFHPC_ALLOW_CPU";

/// Whether the user lets such a job go on with a CPU build.
bool allows_cpu(const Environment& environment);

/// Adds the driver, and the GPUs that this process can see. `nvml` is tfhpc-nvml.
void add_visible_gpus(const Environment& environment, const fs::path& nvml, Node& node);

}  // namespace tfhpc
