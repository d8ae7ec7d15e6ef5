#include "launcher/threads.hpp"

namespace tfhpc {
namespace {

Strings variables_of(const Workload& workload, Strings PackageThreads::*names) {
    Strings all;
    for (const auto& package : workload.packages) {
        for (const auto& name : package.*names) {
            add_once(all, name);
        }
    }
    return all;
}

/// The count in a variable's value, or 0. OpenMP takes a list, with one for each level of nesting.
int count_in(const std::string& value) {
    return positive(value.substr(0, value.find(','))).value_or(0);
}

/// Small ops, such as a recurrent layer's, and TensorFlow 1's input pipeline run side by side only
/// on inter-op threads. But those work beside the intra-op pool, so a full set of both is safe only
/// where the kernel holds the job to its CPUs. With OpenMP, each would shrink the others' teams.
int inter_op_threads(const Workload& workload) {
    constexpr int small_job = 4;
    if (workload.is_confined && !workload.uses_openmp) return workload.cpus;
    return workload.cpus > small_job ? 2 : 1;
}

/// Lists what the user has set. A value that was left in the shell is often one for another
/// machine.
void add_users_values(int cpus, const Environment& environment, ThreadPlan& plan) {
    for (const auto& [name, source] : plan.sources) {
        if (source != ThreadPlan::Source::user) continue;
        const auto& value = plan.variables.at(name);
        plan.users_values.push_back(name + '=' + value);
        if (count_in(value) > cpus && is_in_a_job(environment)) {
            plan.warnings.push_back(name + '=' + value + " is set, and is more than this task's " +
                                    counted(static_cast<std::size_t>(cpus), "CPU") +
                                    ". Unset it, unless you mean it");
        }
    }
}

}  // namespace

bool is_confined(const CpuBudget& budget, const CpuLimits& limits, const Environment& environment) {
    if (limits.mask <= budget.cpus) return true;
    // Slurm gives whole cores, and so with SMT often more CPUs than the tasks have asked for.
    const auto slurms = budget.source.starts_with("SLURM_")
                            ? positive(environment.text("SLURM_CPUS_ON_NODE"))
                            : std::nullopt;
    const auto held = slurms ? *slurms : std::int64_t{budget.cpus} * budget.tasks;
    // mpirun may bind each rank to a socket of its own, so only the cpuset holds all of them.
    return (budget.tasks == 1 ? limits.mask : limits.machine()) <= held;
}

ThreadPlan plan_threads(const Workload& workload, const ThreadPolicy& policy,
                        const Environment& environment) {
    // Lists the `NAME=value` pairs that a launcher set, to tell them from the user's.
    constexpr const char* own_values_variable = "TFHPC_SET";
    auto not_users = words(environment.text(own_values_variable));
    append(not_users, policy.profile_sets);
    if (environment.get("PBS_JOBID"))
        not_users.push_back("OMP_NUM_THREADS=" + environment.text("NCPUS"));
    ThreadPlan plan;
    Strings own;
    const auto decide = [&](const std::string& name, int ours) {
        const auto value = environment.get(name);
        const int count = count_in(value.value_or(""));
        const bool is_users = count > 0 && !contains(not_users, name + '=' + *value);
        if (value && count == 0)
            plan.warnings.push_back(name + "='" + *value +
                                    "' is not a number of threads and is ignored");
        plan.variables[name] = is_users ? *value : std::to_string(ours);
        plan.sources[name] = is_users ? ThreadPlan::Source::user : ThreadPlan::Source::policy;
        if (!is_users) own.push_back(name + '=' + std::to_string(ours));
        return is_users ? count : ours;
    };
    const auto decide_all = [&](Strings PackageThreads::*names, int ours) {
        std::vector<int> counts;
        for (const auto& name : variables_of(workload, names)) counts.push_back(decide(name, ours));
        return counts.empty() ? ours : counts[0];
    };
    const int cpus = workload.cpus;
    const int cores = std::clamp(workload.cores.value_or(cpus), 1, cpus);
    plan.inter = decide_all(&PackageThreads::inter,
                            std::min(cpus, policy.inter.value_or(inter_op_threads(workload))));
    // With OpenMP, each op that runs starts a team of its own, so the counts multiply.
    const int intra = policy.intra_uses_smt ? cpus : cores;
    plan.intra = decide_all(&PackageThreads::intra,
                            workload.uses_openmp ? std::min(plan.inter, cpus) : intra);
    const auto intra_names = variables_of(workload, &PackageThreads::intra);
    plan.intra_is_users =
        !intra_names.empty() && plan.sources[intra_names[0]] == ThreadPlan::Source::user;
    const int blas = policy.blas_uses_smt ? cpus : cores;
    const int openmp =
        decide("OMP_NUM_THREADS", workload.uses_openmp ? std::max(1, blas / plan.inter) : blas);
    // MKL and OpenBLAS default to OMP_NUM_THREADS, so follow it even if the user set it.
    decide("MKL_NUM_THREADS", openmp);
    decide("OPENBLAS_NUM_THREADS", openmp);
    // This is joblib's count of CPUs, and so what scikit-learn makes of n_jobs=-1.
    decide("LOKY_MAX_CPU_COUNT", cpus);
    plan.variables[own_values_variable] = join(own, " ");
    add_users_values(cpus, environment, plan);
    return plan;
}

}  // namespace tfhpc
