#pragma once

#include "launcher/selection.hpp"

namespace tfhpc {

/// Any value keeps a command out of the records, as tfhpc does for its own checks.
constexpr const char* unrecorded_variable = "TFHPC_NO_RECORD";

/// Notes that this user starts the chosen builds, in each site that keeps such records. It says
/// nothing if it cannot. Give `python_abi` if the Python is running already.
void record_use(const Selections& builds, const Environment& environment,
                const std::string& python_abi = {});

}  // namespace tfhpc
