#pragma once

#include <memory>

#include "model/catalog.hpp"
#include "model/groups.hpp"
#include "model/site_layout.hpp"
#include "scheduler/scheduler.hpp"
#include "site/config.hpp"
#include "site/resources.hpp"

namespace tfhpc {

/// One site directory, with its settings read. It need not exist yet.
struct Site {
    SiteLayout layout;
    Environment environment;
    Resources resources;
    SiteConfig config;
    GroupPolicy policy;
    std::string program = "tfhpc";  ///< how suggested commands start; may include --site
    /// Each is opened at its first use. Tests put fakes here.
    mutable std::map<SchedulerKind, std::shared_ptr<Scheduler>> schedulers{};
    /// Whether this process has logged a change. It is not one Site's own, since those get copied.
    static inline bool has_changed = false;

    /// `prefix` is where tfhpc is installed.
    static Site open(const SiteLayout& layout, const fs::path& prefix, Environment environment);

    [[nodiscard]] const IsaTable& isa() const { return policy.isa; }
    [[nodiscard]] fs::path downloads() const;
    /// What jobs write in, in place of this directory of the site, if the nodes cannot write there.
    [[nodiscard]] std::optional<fs::path> work_for(const fs::path& directory) const;
    /// A command of tfhpc for the admin to run, quoted for the shell.
    [[nodiscard]] std::string command(const Strings& arguments) const;

    /// The surveyed nodes. A damaged record is reported and passed over.
    [[nodiscard]] std::vector<Node> nodes() const;
    [[nodiscard]] std::optional<Node> node(const std::string& name) const;
    /// Whether groups.exclude says that this node is to have no builds.
    [[nodiscard]] bool excludes(const std::string& node) const {
        return contains(config.groups.exclude, node);
    }
    /// Returns the file written.
    fs::path save_node(const Node& node) const;
    /// False if there is no such record.
    [[nodiscard]] bool forget_node(const std::string& name) const;

    /// Notes a change to the site, with its time and account. `what` is a phrase in the past tense.
    /// It only warns if the log cannot be written, and may be called under any lock.
    void log_change(const std::string& what) const;

    /// What is published.
    [[nodiscard]] Catalog catalog() const;

    /// As site.toml says. By default, Slurm is used wherever it is set up.
    [[nodiscard]] bool uses_slurm() const;
    Scheduler& scheduler(SchedulerKind kind) const;
    Scheduler& slurm() const { return scheduler(SchedulerKind::slurm); }
    /// Slurm's nodes and partitions, if the site uses Slurm. Only warns if the controller is down.
    [[nodiscard]] std::optional<Cluster> cluster_if_reachable() const;
};

}  // namespace tfhpc
