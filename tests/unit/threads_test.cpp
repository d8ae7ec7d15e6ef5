#include "launcher/threads.hpp"

#include "launcher/budget.hpp"
#include "launcher/cpu_mask.hpp"
#include "support/files.hpp"
#include "support/system.hpp"
#include "testing.hpp"

namespace tfhpc::testing {
namespace {

Environment environment_of(const std::string& assignments) {
    Environment environment;
    for (const auto& word : words(assignments)) {
        environment.set(split(word, '=').at(0), split(word, '=').at(1));
    }
    return environment;
}

CpuLimits node(int mask = 64) {
    return {.mask = mask, .machine = [] { return 64; }, .host = "n2"};
}

int cpus(const std::string& assignments, const CpuLimits& limits = node()) {
    return cpu_budget(environment_of(assignments), limits).cpus;
}

/// The CPU budget of a job whose scheduler has written a file, which `variable` names.
int cpus_with_file(const std::string& assignments, const std::string& variable,
                   const std::string& text, const CpuLimits& limits = node()) {
    const TemporaryDirectory directory;
    write_atomically(directory.path() / "file", text);
    auto environment = environment_of(assignments);
    environment.set(variable, directory.path() / "file");
    return cpu_budget(environment, limits).cpus;
}

void write_files(const TemporaryDirectory& root, const Environment::Variables& files) {
    for (const auto& [name, text] : files) {
        fs::create_directories((root.path() / name).parent_path());
        write_atomically(root.path() / name, text);
    }
}

std::optional<int> quota_of(const Environment::Variables& files) {
    const TemporaryDirectory root;
    write_files(root, files);
    return cgroup_cpu_quota(root.path());
}

}  // namespace

TEST_CASE("the budget is the task's share of its Slurm job") {
    CHECK(cpus("") == 64);
    CHECK(cpus("SLURM_CPUS_PER_TASK=4 SLURM_CPUS_ON_NODE=16") == 4);
    CHECK(cpus("SLURM_CPUS_ON_NODE=16 SLURM_TASKS_PER_NODE=16") == 16);
    CHECK(cpus("SLURM_CPUS_ON_NODE=8 SLURM_STEP_TASKS_PER_NODE=4") == 2);
    CHECK(cpus("SLURM_CPUS_ON_NODE=8 SLURM_STEP_TASKS_PER_NODE=4(x2),2 SLURM_NODEID=1") == 2);
    CHECK(cpus("SLURM_CPUS_ON_NODE=8 SLURM_STEP_TASKS_PER_NODE=4(x2),2 SLURM_NODEID=2") == 4);
    CHECK(cpus("SLURM_CPUS_ON_NODE=2 SLURM_STEP_TASKS_PER_NODE=8") == 1);
}

TEST_CASE("the budget never exceeds the mask, and nonsense is skipped with a warning") {
    const auto bound = cpu_budget(environment_of("SLURM_CPUS_PER_TASK=4"), node(1));
    CHECK(bound.cpus == 1);
    CHECK(bound.warnings.at(0) == Mentions{"bound to 1"});
    const auto odd =
        cpu_budget(environment_of("SLURM_CPUS_PER_TASK=0 SLURM_CPUS_ON_NODE=3"), node(8));
    CHECK(odd.cpus == 3);
    CHECK(odd.warnings.at(0) == Mentions{"SLURM_CPUS_PER_TASK='0'"});
}

TEST_CASE("under other schedulers the budget is this host's part of the job") {
    CHECK(cpus("NSLOTS=4") == 4);
    CHECK(cpus("NSLOTS=8 NHOSTS=2") == 4);
    CHECK(cpus_with_file("NSLOTS=16 NHOSTS=2", "PE_HOSTFILE",
                         "n1 10 all.q@n1 <NULL>\nn2.example 4 a.q -\nn2 2 b.q -\n") == 6);
    CHECK(cpus("PBS_JOBID=1.head NCPUS=3") == 3);
    CHECK(cpus("NCPUS=3") == 64);
    CHECK(cpus_with_file("PBS_NUM_PPN=4", "PBS_NODEFILE", "n1\nn1\nn1\nn1\nn2\nn2\n") == 2);
    CHECK(cpus("LSB_DJOB_NUMPROC=6") == 6);
    auto lsf = environment_of("LSB_DJOB_NUMPROC=12");
    lsf.set("LSB_MCPU_HOSTS", "n1 8 n2 4 ");
    CHECK(cpu_budget(lsf, node()).cpus == 4);
    CHECK(cpus_with_file("SLURM_CPUS_ON_NODE=32", "_CONDOR_MACHINE_AD",
                         "TotalCpus = 32\nCpus = 3\n") == 3);
    CHECK(cpus("FLUX_JOB_ID=f1 SLURM_CPUS_PER_TASK=32", node(5)) == 5);
}

TEST_CASE("the ranks of mpirun split their node once") {
    CHECK(cpus("OMPI_COMM_WORLD_LOCAL_SIZE=4") == 16);
    CHECK(cpus("OMPI_COMM_WORLD_LOCAL_SIZE=4", node(16)) == 16);
    CHECK(cpus("NSLOTS=8 MPI_LOCALNRANKS=4") == 2);
    CHECK(cpus("SLURM_CPUS_ON_NODE=8 SLURM_CPUS_PER_TASK=2 MPI_LOCALNRANKS=4") == 2);
    CHECK(cpus("SLURM_CPUS_ON_NODE=8 SLURM_STEP_TASKS_PER_NODE=1 MPI_LOCALNRANKS=4") == 2);
}

TEST_CASE("a rank under PBS Pro gets its ompthreads, and never more than its part of the job") {
    const auto rank = [](const std::string& variables, const CpuLimits& limits = node()) {
        return cpus_with_file("PBS_JOBID=1.head " + variables, "PBS_NODEFILE",
                              "n1\nn1\nn2.example\nn2.example\nn2.example\nn2.example\n", limits);
    };
    // ncpus=16:mpiprocs=4:ompthreads=4, with as many ranks, with fewer, and with more.
    CHECK(rank("NCPUS=4 OMPI_COMM_WORLD_LOCAL_SIZE=4") == 4);
    CHECK(rank("NCPUS=4 MPI_LOCALNRANKS=2") == 4);
    CHECK(rank("NCPUS=4 MPI_LOCALNRANKS=8") == 2);
    CHECK(cpus("PBS_JOBID=1.head NCPUS=4 MPI_LOCALNRANKS=4") == 4);
    // Without ompthreads, NCPUS is the chunk's ncpus: a whole node, or a cpuset.
    CHECK(rank("NCPUS=64 MPI_LOCALNRANKS=4") == 16);
    auto cpuset = node(16);
    cpuset.machine = [] { return 16; };
    CHECK(rank("NCPUS=16 MPI_LOCALNRANKS=4", cpuset) == 4);
    // Without mpiprocs, the node file has one line.
    CHECK(cpus_with_file("PBS_JOBID=1.head NCPUS=8 MPI_LOCALNRANKS=4", "PBS_NODEFILE", "n2\n") ==
          2);
}

TEST_CASE("the ranks of Cray's PALS get their depth, or else split the node") {
    const std::string job = "PBS_JOBID=1.head NCPUS=64 PALS_RANKID=0 PALS_LOCAL_RANKID=0 ";
    CHECK(cpus(job + "PALS_LOCAL_SIZE=4 PALS_DEPTH=1") == 16);
    CHECK(cpus(job + "PMI_LOCAL_SIZE=4") == 16);
    CHECK(cpus(job + "PALS_LOCAL_SIZE=4 PALS_DEPTH=8") == 8);
    CHECK(cpus(job + "PALS_DEPTH=8") == 8);
    // A job script may export the depth for its mpiexec.
    CHECK(cpus("PBS_JOBID=1.head NCPUS=64 PALS_DEPTH=8") == 64);
}

TEST_CASE("under LSF's affinity, a slot stands for its cores") {
    const auto task = [](const std::string& variables, const std::string& file) {
        return cpus_with_file("LSB_JOBID=540 LSB_DJOB_NUMPROC=2 " + variables,
                              "LSB_AFFINITY_HOSTFILE", file);
    };
    // The second form is that of a job with membind.
    for (const char* file : {"n2 0,1,2,3,4,5\nn2 6,7,8,9,10,11\n",
                             "n1 12 0 2\nn2 0,1,2,3,4,5 0 2\nn2 6,7,8,9,10,11 1 2\n"}) {
        CHECK(task("", file) == 12);
        CHECK(task("OMPI_COMM_WORLD_LOCAL_SIZE=2", file) == 6);
    }
    CHECK(task("", "n2 0,1,2\nn2 0,1,2\n") == 3);
    CHECK(task("", "") == 2);
    CHECK(task("", "n2 0-3,8-11\n") == 8);
    CHECK(task("LSB_BIND_CPU_LIST=0,56,1,57", "") == 4);
}

TEST_CASE("the workers of torchrun and the like split their task's share once") {
    const std::string torchrun = " TORCHELASTIC_RUN_ID=none LOCAL_RANK=1 LOCAL_WORLD_SIZE=8";
    CHECK(cpus("SLURM_CPUS_PER_TASK=56" + torchrun) == 7);
    CHECK(cpus("SLURM_CPUS_PER_TASK=56" + torchrun, node(56)) == 7);
    CHECK(cpus("SLURM_CPUS_PER_TASK=56" + torchrun, node(7)) == 7);
    CHECK(cpus("SLURM_CPUS_ON_NODE=64 SLURM_STEP_TASKS_PER_NODE=2" + torchrun) == 4);
    CHECK(cpus("PBS_JOBID=1.head NCPUS=32" + torchrun) == 4);
    CHECK(cpus("NSLOTS=4" + torchrun) == 1);
    CHECK(cpus(torchrun, node(16)) == 2);
    CHECK(cpus("NSLOTS=8 LOCAL_SIZE=4 CROSS_RANK=0") == 2);
    CHECK(cpus("NSLOTS=8 HOROVOD_LOCAL_SIZE=4 HOROVOD_LOCAL_RANK=0") == 2);
    // A script may export the size ahead of its launcher, or for tasks that have their share.
    CHECK(cpus("NSLOTS=8 LOCAL_WORLD_SIZE=4") == 8);
    CHECK(cpus("SLURM_CPUS_PER_TASK=7 SLURM_STEP_TASKS_PER_NODE=8 LOCAL_RANK=1 "
               "LOCAL_WORLD_SIZE=8") == 7);
}

TEST_CASE("listed workers split LSF's slots, and already have their share under the others") {
    const std::string second = " TFHPC_WORKERS=n1,n2,n2 TFHPC_WORKER=1";
    CHECK(cpus("LSB_DJOB_NUMPROC=8" + second) == 4);
    CHECK(cpus("PBS_JOBID=1.head NCPUS=4" + second) == 4);
    CHECK(cpus("NSLOTS=4 NHOSTS=1" + second) == 4);
}

TEST_CASE("a quota caps every process, and the site's cap those on a login node") {
    auto limits = node();
    limits.on_login_nodes = 2;
    CHECK(cpus("", limits) == 2);
    CHECK(cpus("SLURM_JOB_ID=7", limits) == 2);
    CHECK(cpus("SLURM_JOB_ID=7 SLURM_CPUS_PER_TASK=8", limits) == 2);
    CHECK(cpus("OMPI_COMM_WORLD_LOCAL_SIZE=4", limits) == 2);
    CHECK(cpus("SLURM_JOB_ID=7 SLURM_CPUS_ON_NODE=8", limits) == 8);
    CHECK(cpus("PBS_JOBID=1.head NCPUS=8", limits) == 8);
    limits.is_compute_node = [] { return true; };
    CHECK(cpus("", limits) == 64);
    limits.quota = [] { return 3; };
    CHECK(cpus("NSLOTS=8", limits) == 3);
}

TEST_CASE("a session that Slurm has adopted is known by its cgroup") {
    const auto is_adopted = [](const std::string& cgroup) {
        const TemporaryDirectory root;
        write_files(root, {{"proc/self/cgroup", cgroup}});
        return was_adopted_by_a_job(root.path());
    };
    CHECK(is_adopted("0::/system.slice/slurmstepd.scope/job_7/step_extern/user/task_special\n"));
    CHECK(is_adopted("5:cpuset:/slurm/uid_1000/job_7/step_extern\n1:name=systemd:/\n"));
    CHECK_FALSE(is_adopted("0::/user.slice/user-1000.slice/session-3.scope\n"));
}

TEST_CASE("the cores of a mask are counted, however many threads it has of each") {
    const TemporaryDirectory root;
    for (int cpu = 0; cpu < 8; ++cpu) {
        write_files(root, {{"sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                                "/topology/thread_siblings_list",
                            std::to_string(cpu % 4) + ',' + std::to_string(cpu % 4 + 4) + '\n'}});
    }
    CHECK(cores_among({0, 1, 2, 3, 4, 5, 6, 7}, 8, root.path()) == 4);
    CHECK(cores_among({0, 1, 2, 3, 4, 5, 6, 7}, 3, root.path()) == 3);
    CHECK(cores_among({0, 1, 4, 5}, 4, root.path()) == 2);
    CHECK(cores_among({0, 1, 2, 4}, 4, root.path()) == 3);
    CHECK(cores_among({0, 1, 2}, 3, "/nonexistent") == 3);
}

TEST_CASE("the least quota of a cgroup and those above it counts, rounded up") {
    CHECK(quota_of({{"proc/self/cgroup", "0::/a/b\n"},
                    {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                    {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                    {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}) == 3);
    CHECK(quota_of({{"proc/self/cgroup", "4:cpu,cpuacct:/docker/x\n0::/\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 2);
    CHECK_FALSE(quota_of(
        {{"proc/self/cgroup", "4:cpu:/\n"}, {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"}}));
}

TEST_CASE("the policy allows for SMT and OpenMP, and never oversubscribes") {
    const auto smt = plan_threads({.cpus = 16, .cores = 8}, {}, {});
    CHECK(smt.intra == 16);
    CHECK(smt.variables.at("OPENBLAS_NUM_THREADS") == "8");
    ThreadPolicy cores;
    cores.intra_uses_smt = false;
    CHECK(plan_threads({.cpus = 16, .cores = 8}, cores, {}).intra == 8);
    for (int count = 1; count <= 256; ++count) {
        const auto plan = plan_threads({.cpus = count, .uses_openmp = true}, {}, {});
        const int team = std::stoi(plan.variables.at("OMP_NUM_THREADS"));
        CHECK(team * plan.inter <= count);
        CHECK(team * plan.inter >= count - 1);
    }
}

TEST_CASE("only a confined job has an inter-op thread for each CPU, and not with OpenMP") {
    ThreadPolicy three;
    three.inter = 3;
    for (int count = 1; count <= 256; ++count) {
        const Workload confined{.cpus = count, .is_confined = true};
        CHECK(plan_threads(confined, {}, {}).inter == count);
        CHECK(plan_threads(confined, {}, {}).intra == count);
        CHECK(plan_threads(confined, three, {}).inter == std::min(count, 3));
        CHECK(plan_threads(confined, three, environment_of("TF_NUM_INTEROP_THREADS=5")).inter == 5);
        CHECK(plan_threads({.cpus = count}, {}, {}).inter == (count > 4 ? 2 : 1));
        CHECK(plan_threads({.cpus = count, .uses_openmp = true, .is_confined = true}, {}, {})
                  .variables ==
              plan_threads({.cpus = count, .uses_openmp = true}, {}, {}).variables);
    }
}

TEST_CASE("ranks that are bound to a socket each are confined only by a cpuset") {
    const auto confined = [](const std::string& job, int mask, int cpuset) {
        const auto environment = environment_of(job + " OMPI_COMM_WORLD_LOCAL_SIZE=4");
        CpuLimits limits{mask};
        limits.machine = [cpuset] { return cpuset; };
        return is_confined(cpu_budget(environment, limits), limits, environment);
    };
    for (const char* job : {"NSLOTS=32", "SLURM_CPUS_ON_NODE=32"}) {
        CHECK_FALSE(confined(job, 32, 64));
        CHECK(confined(job, 16, 32));
        CHECK(confined(job, 8, 64));
    }
}

TEST_CASE("what the profile or PBS sets for everyone is not the user's wish") {
    const auto team = [](const std::string& variables, const Strings& profile_sets) {
        ThreadPolicy policy;
        policy.profile_sets = profile_sets;
        return plan_threads({.cpus = 16, .uses_openmp = true}, policy, environment_of(variables))
            .variables.at("OMP_NUM_THREADS");
    };
    CHECK(team("OMP_NUM_THREADS=1", {}) == "1");
    CHECK(team("OMP_NUM_THREADS=1", {"OMP_NUM_THREADS=1"}) == "8");
    CHECK(team("OMP_NUM_THREADS=2", {"OMP_NUM_THREADS=1"}) == "2");
    CHECK(team("OMP_NUM_THREADS=01", {"OMP_NUM_THREADS=1"}) == "01");
    CHECK(team("PBS_JOBID=1.head NCPUS=64 OMP_NUM_THREADS=64", {}) == "8");
    CHECK(team("PBS_JOBID=1.head NCPUS=64 OMP_NUM_THREADS=3", {}) == "3");
}

TEST_CASE("the user's values win, and an outer launcher's are recomputed") {
    auto environment = environment_of("OMP_NUM_THREADS=3 TF_NUM_INTEROP_THREADS=5");
    for (const auto& [name, value] : plan_threads({.cpus = 16}, {}, environment).variables) {
        environment.set(name, value);
    }
    CHECK(environment.get("TF_NUM_INTRAOP_THREADS") == "16");
    CHECK(environment.get("OPENBLAS_NUM_THREADS") == "3");

    environment.set("MKL_NUM_THREADS", "7");
    const auto inner = plan_threads({.cpus = 1}, {}, environment);
    CHECK(inner.intra == 1);
    CHECK(inner.inter == 5);
    CHECK(inner.variables.at("OMP_NUM_THREADS") == "3");
    CHECK(inner.variables.at("MKL_NUM_THREADS") == "7");
}

}  // namespace tfhpc::testing
