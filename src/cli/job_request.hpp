#pragma once

#include "render/user_job.hpp"

namespace tfhpc {

/// jobgen's options, as they were typed.
struct JobOptions {
    std::optional<std::string> module, cpus, gpus, nodes, tasks_per_node, memory, time, array,
        index_word, name, partition, account, qos, scheduler;
    bool is_independent = false;
    Strings command;
};

/// "slurm" or "sge".
std::string scheduler_for(const Site& site, const JobOptions& options);

/// Fills in the site's defaults, and finds where the job can run. Throws InputError for one that
/// could never start.
UserJob plan_job(const Site& site, const JobOptions& options);

}  // namespace tfhpc
