#pragma once

#include <optional>
#include <string>

#include "model/isa.hpp"
#include "model/thread_policy.hpp"
#include "scheduler/cluster.hpp"
#include "site/settings.hpp"

namespace tfhpc {

/// What a job asks for. A field is empty unless the site or the recipe sets it.
struct JobSize {
    std::optional<int> cpus;
    std::optional<std::int64_t> memory_mib;
    std::optional<std::int64_t> minutes;

    /// From a table's `cpus`, `memory` and `time`.
    static JobSize read(const Settings& table);
    [[nodiscard]] JobSize or_else(const JobSize& fallback) const;
};

/// The scheduler that a user's job script is written for.
enum class ScriptFormat { slurm, sge, pbs, lsf };
inline const Named<ScriptFormat> script_formats{{"slurm", ScriptFormat::slurm},
                                                {"sge", ScriptFormat::sge},
                                                {"pbs", ScriptFormat::pbs},
                                                {"lsf", ScriptFormat::lsf}};

/// site.toml. site-config/site.toml explains each key.
struct SiteConfig {
    std::optional<SchedulerKind> scheduler;  ///< none for "auto"
    std::optional<std::string> admins;       ///< a Unix group

    struct {
        std::optional<std::string> account, qos, reservation, partition;
        std::optional<fs::path> work;
    } slurm;

    struct {
        std::int64_t wait_seconds = 120;
        int most_queued = 50;
    } survey;

    struct {
        bool by_microarch = false;
        std::vector<Target> targets;
        Strings exclude{};  ///< the nodes that are to have no builds
    } groups;

    struct {
        bool record = false;
    } usage;

    struct {
        Strings nodes;
        JobSize size;
        std::optional<fs::path> scratch;
        std::optional<fs::path> downloads;
        Strings mirrors;
        std::int64_t grace_seconds = 30 * 86400;
        std::string channel = "conda-forge";
        std::optional<std::string> proxy{};
        Strings no_proxy{};
    } build;

    ThreadPolicy threads;

    struct {
        Strings update_cache;  ///< a command
        std::optional<fs::path> init;
        std::optional<bool> is_default;  ///< the key `default`
    } modules;

    struct {
        std::optional<std::string> module, account, qos, partition;
        JobSize size;
        std::optional<ScriptFormat> format;  ///< the key `scheduler`; none for "auto"
        Strings also_load{};
    } jobs;

    struct {
        std::string threads_pe = "smp";
        std::string nodes_pe = "mpi";
        std::string memory = "mem_free";
        std::string gpus = "gpu";
        std::optional<std::string> project{};
    } sge;

    struct {
        std::string gpus = "ngpus";
        std::optional<std::string> levels{};
    } pbs;

    struct {
        bool memory_is_per_task = false;
    } lsf;
};

/// The defaults if the file does not exist.
SiteConfig load_site_config(const fs::path& file, const IsaTable& isa);

}  // namespace tfhpc
