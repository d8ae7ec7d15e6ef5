#pragma once

#include <cstdint>
#include <optional>

#include "support/environment.hpp"

// Which modules the jobs in Slurm's queue will load, as far as their scripts tell.
namespace tfhpc {

struct QueuedJob {
    std::string id;  ///< of the whole array, if it is one
    std::string user;
    std::string state;  ///< pending, running
    /// What its script gives to `module` or `--module`. Nothing if Slurm does not show the script.
    std::optional<Strings> modules{};

    /// Whether the script has one of these names, or its start, as tensorflow/2.19 is of 2.19.1.
    [[nodiscard]] bool loads_one_of(const Strings& names) const;
};

/// The words of a script's lines that load modules.
Strings modules_in_script(std::string_view script);

/// The jobs of all users, or those with an id below `before`. Throws SchedulerUnreachable.
std::vector<QueuedJob> queued_jobs(const Environment& environment,
                                   std::optional<std::int64_t> before = {});

}  // namespace tfhpc
