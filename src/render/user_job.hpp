#pragma once

#include <optional>
#include <string>

#include "scheduler/confinement.hpp"
#include "site/site.hpp"

namespace tfhpc {

/// A researcher's job.
struct UserJob {
    std::string name;
    std::string module;  ///< a version, not an alias, so that a queued job does not change
    Strings command;
    JobShape shape;
    std::optional<std::string> index_word;  ///< in `command`, it stands for an array task's index
    bool is_independent = false;            ///< its tasks do not train together
    std::optional<std::string> account;
    std::optional<std::string> qos;
    std::optional<fs::path> virtual_environment;
    Confinement place;
};

// Each throws InputError for what its scheduler's directives cannot hold.
std::string render_slurm_job(const Site& site, const UserJob& job);
std::string render_sge_job(const Site& site, const UserJob& job);

/// A name that Grid Engine takes, as near to this one as can be.
std::string sge_job_name(const std::string& name);

}  // namespace tfhpc
