#include "launcher/budget.hpp"

#include <algorithm>

#include "support/files.hpp"

namespace tfhpc {
namespace {

using Share = std::optional<CpuBudget>;

Share divided(Share share, int tasks) {
    if (share) share->cpus = std::max(1, share->cpus / tasks);
    return share;
}

Share smaller(const Share& first, const Share& second) {
    return !first || (second && second->cpus < first->cpus) ? second : first;
}

/// Reads what each scheduler tells a job.
class Job {
public:
    Job(const Environment& environment, const CpuLimits& limits, Strings& warnings)
        : environment_(environment), limits_(limits), warnings_(warnings) {}

    /// The innermost scheduler decides: Flux and HTCondor often run inside Slurm, whose wrappers in
    /// turn set the variables of PBS.
    Share share() {
        if (has("FLUX_JOB_ID") || has("FLUX_URI"))
            return std::nullopt;  // it tells only by the mask
        auto on_node = condor();
        if (!on_node) {
            if (auto task = slurm()) return task;
        }
        for (const auto read : {&Job::grid_engine, &Job::lsf, &Job::pbs}) {
            if (!on_node) on_node = (this->*read)();
        }
        const auto ranks = local_ranks();
        if (!on_node && ranks) on_node = {limits_.machine(), ranks->source};
        return divided(on_node, ranks ? ranks->cpus : 1);
    }

private:
    [[nodiscard]] bool has(const std::string& name) const {
        return environment_.get(name).has_value();
    }

    Share count(const std::string& name) {
        const auto text = environment_.get(name);
        if (!text) return std::nullopt;
        if (const auto value = positive(*text)) return CpuBudget{*value, name};
        warnings_.push_back(name + "='" + *text + "' is not a number of CPUs and is ignored");
        return std::nullopt;
    }

    [[nodiscard]] Strings lines_of(const std::string& variable) const {
        const auto file = environment_.get(variable);
        return file ? split(read_start(*file, 16 * mebibyte).value_or(""), '\n') : Strings{};
    }

    [[nodiscard]] bool is_here(const std::string& host) const {
        return host.substr(0, host.find('.')) == limits_.host;
    }

    Share local_ranks() {
        const auto open_mpi = count(mpirun_variables[0]);
        return open_mpi ? open_mpi : count(mpirun_variables[1]);
    }

    Share slurm() {
        const auto per_task = count("SLURM_CPUS_PER_TASK");
        const auto on_node = count("SLURM_CPUS_ON_NODE");
        if (const auto ranks = per_task || on_node ? local_ranks() : std::nullopt) {
            return smaller(per_task, divided(on_node ? on_node : per_task, ranks->cpus));
        }
        if (per_task) return smaller(per_task, on_node);
        // Only a step's tasks share the node. A batch script is one process, whatever the job's
        // SLURM_TASKS_PER_NODE says.
        const auto node = parse_count(environment_.get("SLURM_NODEID").value_or("0")).value_or(0);
        return divided(
            on_node,
            entry_for_node(environment_.get("SLURM_STEP_TASKS_PER_NODE").value_or(""), node)
                .value_or(1));
    }

    /// NSLOTS is the total over all hosts, and a host can have several lines.
    Share grid_engine() {
        int slots = 0;
        for (const auto& line : lines_of("PE_HOSTFILE")) {
            const auto fields = words(line);
            if (fields.size() > 1 && is_here(fields[0])) slots += positive(fields[1]).value_or(0);
        }
        const auto total =
            divided(count("NSLOTS"),
                    slots > 0 ? 1 : positive(environment_.get("NHOSTS").value_or("")).value_or(1));
        return smaller(total, slots > 0 ? Share({slots, "PE_HOSTFILE"}) : std::nullopt);
    }

    Share lsf() {
        const auto pairs = words(environment_.get("LSB_MCPU_HOSTS").value_or(""));
        int slots = 0;
        for (std::size_t i = 0; i + 1 < pairs.size(); i += 2)
            slots += is_here(pairs[i]) ? positive(pairs[i + 1]).value_or(0) : 0;
        if (slots > 0) return CpuBudget{slots, "LSB_MCPU_HOSTS"};
        return divided(count("LSB_DJOB_NUMPROC"), std::max(1, static_cast<int>(pairs.size() / 2)));
    }

    /// Torque's node file has a line for each core, and PBS Pro's for each MPI rank.
    Share pbs() {
        if (!has("PBS_NUM_PPN")) return has("PBS_JOBID") ? count("NCPUS") : std::nullopt;
        const auto lines = lines_of("PBS_NODEFILE");
        const auto cores = std::count_if(lines.begin(), lines.end(), [&](const std::string& line) {
            return is_here(std::string(trim(line)));
        });
        auto first_request = count("PBS_NUM_PPN");
        if (cores == 0 || (first_request && first_request->cpus == cores)) return first_request;
        return CpuBudget{static_cast<int>(cores), "PBS_NODEFILE"};
    }

    Share condor() {
        for (const auto& line : lines_of("_CONDOR_MACHINE_AD")) {
            const auto fields = words(line);
            const auto cpus = fields.size() == 3 && lower(fields[0]) == "cpus" ? positive(fields[2])
                                                                               : std::nullopt;
            if (cpus) return CpuBudget{*cpus, "_CONDOR_MACHINE_AD"};
        }
        return has("_CONDOR_SCRATCH_DIR") ? count("OMP_NUM_THREADS") : std::nullopt;
    }

    const Environment& environment_;
    const CpuLimits& limits_;
    Strings& warnings_;
};

}  // namespace

std::optional<int> positive(std::string_view text) {
    constexpr std::int64_t most = 1'000'000;
    const auto value = parse_count(trim(text));
    if (!value || *value < 1 || *value > most) return std::nullopt;
    return static_cast<int>(*value);
}

std::optional<int> entry_for_node(std::string_view list, std::int64_t node) {
    for (const auto& item : split(list, ',')) {
        const auto open = item.find("(x");
        const auto repeats = open != std::string::npos && item.ends_with(')')
                                 ? positive(item.substr(open + 2, item.size() - open - 3))
                                 : 1;
        if (!repeats) break;
        node -= *repeats;
        if (node < 0) return positive(item.substr(0, open));
    }
    return std::nullopt;
}

bool is_in_a_job(const Environment& environment) {
    const auto markers = {"SLURM_JOB_ID", "SGE_TASK_ID",         "NSLOTS",      "PBS_JOBID",
                          "LSB_JOBID",    "_CONDOR_SCRATCH_DIR", "FLUX_JOB_ID", "FLUX_URI"};
    return std::any_of(markers.begin(), markers.end(),
                       [&](const char* name) { return environment.get(name).has_value(); });
}

CpuBudget cpu_budget(const Environment& environment, const CpuLimits& limits) {
    Strings warnings;
    auto share = Job(environment, limits, warnings).share();
    if (share && share->cpus > limits.mask) {
        warnings.push_back(share->source + " gives this task " + std::to_string(share->cpus) +
                           " CPUs, but it is bound to " + std::to_string(limits.mask));
    }
    // The shell of salloc is in a job, and still on the login node.
    const bool is_outside = environment.get("SLURM_JOB_ID")
                                ? !share && !environment.get("SLURMD_NODENAME")
                                : !share && !is_in_a_job(environment);
    share = smaller(share, CpuBudget{limits.mask, "affinity mask"});
    if (const auto quota = share->cpus > 1 ? limits.quota() : std::nullopt)
        share = smaller(share, CpuBudget{*quota, "cgroup quota"});
    if (limits.outside_jobs && is_outside)
        share = smaller(share, CpuBudget{*limits.outside_jobs, "threads.login_cpus"});
    return {share->cpus, share->source, warnings};
}

}  // namespace tfhpc
