#include <unistd.h>

#include "doctor/checks.hpp"
#include "model/node_changes.hpp"
#include "pipeline/record.hpp"
#include "scheduler/slurm.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/quote.hpp"
#include "survey/interpret.hpp"
#include "survey/probe_jobs.hpp"

namespace tfhpc {
namespace {

void compare_with_survey(const Site& site, const Cluster& cluster, Diagnoses& found) {
    auto unseen = cluster.by_name();
    Strings gone;
    for (const auto& node : site.nodes()) {
        if (unseen.erase(node.name) == 0 && node.from_slurm) gone.push_back(node.name);
    }
    Strings names;
    for (const auto& [name, node] : unseen) {
        if (!node->partitions.empty() && !site.excludes(name)) names.push_back(name);
    }
    if (!names.empty()) {
        found.push_back({"not-surveyed",
                         "no survey has seen " + compress_hostlist(names) + ", so jobs keep off",
                         site.command({"survey", "--cluster"}), true, "", names});
    }
    if (!gone.empty()) {
        found.push_back({"node-gone", "Slurm no longer has " + compress_hostlist(gone),
                         site.command({"survey", "--forget", compress_hostlist(gone)}), false, "",
                         gone});
    }
}

/// A survey job runs from the site and writes its answer there, so it shows that a node mounts it.
void visit_nodes(const Site& site, Scheduler& slurm, Diagnoses& found) {
    const Interpreter interpret(site);
    ProbeJobs survey;
    survey.prepare(site);
    survey.nodes = filtered(slurm.cluster().nodes,
                            [&](const ClusterNode& node) { return !site.excludes(node.name); });
    survey.timeout =
        std::chrono::seconds(std::min<std::int64_t>(site.config.survey.wait_seconds, 30));
    std::map<std::string, Strings> changed;
    survey.arrived = [&](const ClusterNode& known, const Recording& recording) {
        auto node = interpret(recording);
        const auto before = site.node(known.name);
        if (!before) return false;
        keep_what_is_known(before, node);
        if (const auto changes = changes_between(*before, node, site.policy); !changes.empty())
            changed[join(changes, "; ")].push_back(known.name);
        return false;
    };
    report_progress("Sending a short job to each of " + counted(survey.nodes.size(), "node"));
    std::map<std::pair<std::string, Miss::Cause>, Strings> missed;
    for (const auto& [name, miss] : run_probe_jobs(slurm, survey))
        missed[{miss.reason, miss.cause}].push_back(name);
    for (const auto& [miss, names] : missed) {
        const auto& [reason, cause] = miss;
        const auto nodes = compress_hostlist(names);
        if (cause == Miss::Cause::read_only) {
            found.push_back({"site-read-only",
                             "no job of tfhpc's can run on " + nodes + ": " + reason,
                             command_to_edit_settings(site), true, "", names});
        } else if (cause == Miss::Cause::job_failed) {
            found.push_back({"site-not-seen",
                             nodes + " cannot work in the site: " + reason +
                                 " Mount it there under the same path, name the node in "
                                 "groups.exclude, or else drain it",
                             "scontrol update nodename=" + shell_word(nodes) +
                                 " state=drain reason='no tfhpc site'",
                             true, "", names});
        } else {
            found.push_back({"node-not-checked", nodes + " could not be checked (" + reason + ')',
                             "sinfo --Node --long --nodes " + shell_word(nodes),
                             cause == Miss::Cause::job_refused, "", names});
        }
    }
    for (const auto& [changes, names] : changed) {
        found.push_back({"node-changed",
                         compress_hostlist(names) + " is not as surveyed: " + changes,
                         site.command({"survey", "--cluster", "--nodes", compress_hostlist(names)}),
                         true, "", names});
    }
}

/// The rules of a centre that change how an admin works with tfhpc.
void check_rules(const Site& site, Scheduler& slurm, Diagnoses& found) {
    const auto& cluster = slurm.cluster();
    if (const auto* real = dynamic_cast<const SlurmScheduler*>(&slurm);
        real != nullptr && real->library_fault()) {
        found.push_back({"slurm-upgraded",
                         "tfhpc was built for another Slurm, and so uses Slurm's commands (" +
                             *real->library_fault() +
                             "). To use libslurm again, run this in its source tree",
                         "cmake --fresh -S . -B build && cmake --build build && cmake --install "
                         "build --prefix " +
                             shell_word(site.resources.prefix.string()),
                         false});
    }
    if (cluster.is_from_file) {
        found.push_back({"slurm-private",
                         "PrivateData hides Slurm's nodes or partitions from this account, so they "
                         "are read from slurm.conf, and a node that is down seems busy",
                         R"sh(sacctmgr modify user "$(id -un)" set adminlevel=operator)sh", false});
    }
    if (site.config.slurm.work ||
        std::ranges::none_of(cluster.partitions, &Partition::takes_jobs_from_nodes)) {
        found.push_back(
            {"steps-on-login",
             "the nodes may not submit jobs or write in the site, so a build that nobody "
             "waits for goes on only when this is run, by hand or by cron",
             site.command({"status"}), false});
    }
}

void check_stalls(const Site& site, Scheduler& slurm, Diagnoses& found) {
    for (const auto& build : latest_attempts(site.layout)) {
        if (!build.is_active() || build.scheduler != SchedulerKind::slurm) continue;
        Strings ids;
        bool is_hidden = false;
        for (const auto& job : build.jobs()) {
            if (job.id) ids.push_back(*job.id);
            if (job.step_job) ids.push_back(*job.step_job);
            is_hidden =
                is_hidden || (job.user && job.user != ::getuid() && slurm.cluster().hides_jobs);
        }
        if (is_hidden || std::ranges::any_of(slurm.statuses(ids), [](const auto& entry) {
                return !entry.second.has_ended();
            }))
            continue;
        found.push_back({"build-stalled", build.module() + " has no job left to move it on",
                         site.command({"status"}), true, build.module()});
    }
}

/// A name with a typing mistake in it excludes nothing.
void check_exclusions(const Site& site, const Strings& in_slurm, Diagnoses& found) {
    const std::set known(in_slurm.begin(), in_slurm.end());
    const auto unknown = filtered(site.config.groups.exclude, [&](const std::string& name) {
        return !known.contains(name) && !(is_plain_name(name) && site.node(name));
    });
    if (unknown.empty()) return;
    found.push_back({"excluded-unknown",
                     "groups.exclude names " + compress_hostlist(unknown) +
                         ", which neither the survey nor Slurm knows",
                     command_to_edit_settings(site), false, "", unknown});
}

}  // namespace

Diagnoses check_cluster(const Site& site, bool sends_jobs) {
    Diagnoses found;
    if (!site.uses_slurm()) {
        check_exclusions(site, {}, found);
        if (site.config.scheduler || std::ranges::none_of(site.nodes(), &Node::from_slurm))
            return found;
        return {{"slurm-not-found",
                 "the nodes were surveyed through Slurm, which is not found on this machine now",
                 "module load slurm"}};
    }
    try {
        auto& slurm = site.slurm();
        const auto& cluster = slurm.cluster();
        for (const auto& name : {site.config.slurm.partition, site.config.jobs.partition}) {
            try {
                if (name) static_cast<void>(cluster.partition(*name));
            } catch (const InputError& error) {
                found.push_back(configuration_diagnosis(
                    site.layout,
                    Error(site.layout.config_file().string() + ": " + error.what(), error.hint())));
            }
        }
        compare_with_survey(site, cluster, found);
        check_exclusions(site, mapped(cluster.nodes, &ClusterNode::name), found);
        if (sends_jobs && ::access(site.layout.root.c_str(), W_OK) == 0)
            visit_nodes(site, slurm, found);
        check_rules(site, slurm, found);
        check_stalls(site, slurm, found);
    } catch (const SchedulerUnreachable& error) {
        found.push_back({"controller", error.full_text(), "scontrol ping"});
    }
    return found;
}

}  // namespace tfhpc
