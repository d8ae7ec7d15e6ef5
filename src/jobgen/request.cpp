#include "jobgen/request.hpp"

#include "jobgen/acceptance.hpp"
#include "jobgen/environment_needs.hpp"
#include "jobgen/pbs_placement.hpp"
#include "jobgen/resume.hpp"
#include "jobgen/scheduler_options.hpp"
#include "jobgen/size.hpp"
#include "jobgen/sweep.hpp"
#include "launcher/this_node.hpp"
#include "model/choice.hpp"
#include "scheduler/slurm.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

Confinement place_among(std::vector<Node> nodes, const Site& site, const Catalog& catalog,
                        JobSpec spec, ScriptFormat format, const std::optional<Cluster>& cluster) {
    if (format == ScriptFormat::slurm) return confine_job(catalog, spec, nodes, cluster);
    if (spec.partitions.empty() && spec.preferred) spec.partitions = {*spec.preferred};
    const auto has_a_queue = [](const Node& node) { return !node.partitions.empty(); };
    if (std::ranges::any_of(nodes, has_a_queue)) nodes = filtered(nodes, has_a_queue);
    // A job that names no queue may land in any, since the survey does not know the default.
    auto anywhere = nodes;
    for (auto& node : anywhere) {
        if (spec.partitions.empty()) node.partitions.clear();
    }
    const auto place = confine_job(catalog, spec, anywhere, cluster);
    return format == ScriptFormat::pbs ? narrow_for_pbs(site, spec, nodes, place) : place;
}

/// Says of the nodes which run the module, but take no jobs of it, why they do not count.
std::string why_others_do_not_count(const Site& site, const Catalog& catalog, const JobSpec& spec,
                                    const std::vector<Node>& nodes,
                                    const std::optional<Node>& login) {
    const auto runs = [&](const Node& node) {
        return choose(catalog, spec.module, node, {.must_use_gpus = spec.shape.gpus > 0}).is_sure();
    };
    std::string text;
    if (login && runs(*login) && !site.excludes(login->name)) {
        text = " It runs on this machine, " + login->name +
               ", which counts as a login node since the survey gave it no partition. `" +
               site.command({"run", "--module", spec.module, "COMMAND"}) +
               "` needs no job. If jobs do run here, an admin can say so with `" +
               site.command({"survey", "--partition", "NAME"}) + "`.";
    }
    const auto barred = names_of(
        filtered(nodes, [&](const Node& node) { return site.excludes(node.name) && runs(node); }));
    if (!barred.empty())
        text += " The site keeps its modules off " + compress_hostlist(barred) + '.';
    return text;
}

Confinement place_job(const Site& site, const Catalog& catalog, const JobSpec& spec,
                      ScriptFormat format, const std::optional<Cluster>& cluster) {
    auto nodes = site.nodes();
    // Without the controller, this machine is taken for a login node unless it has a partition.
    std::optional<Node> login;
    if (const auto here = std::ranges::find(nodes, short_host_name(), &Node::name);
        !cluster && here != nodes.end() && here->partitions.empty()) {
        login = *here;
        nodes.erase(here);
    }
    try {
        return place_among(nodes, site, catalog, spec, format, cluster);
    } catch (const InputError& error) {
        if (!std::string_view(error.what()).starts_with(spec.module + ' ')) throw;
        const auto more = why_others_do_not_count(site, catalog, spec, nodes, login);
        throw InputError(error.what(), std::string(trim(error.hint() + more)));
    }
}

/// Adds the nodes that the user has asked for or excluded.
Confinement with_wishes(Confinement place, const JobgenRequest& request, const JobSpec& spec) {
    const auto unfit = filtered(expand_hostlist(request.nodelist.value_or("")),
                                [&](const auto& node) { return contains(place.excluded, node); });
    if (!unfit.empty()) {
        throw InputError(spec.title() + " is not known to run on " + compress_hostlist(unfit),
                         "It runs on " + compress_hostlist(place.allowed) + '.');
    }
    append(place.excluded, expand_hostlist(request.exclude.value_or("")));
    if (request.constraint) place.features = {*request.constraint};
    return place;
}

/// Names the job after its command, and takes all else that goes only into a script.
void plan_script(const JobgenRequest& request, UserJob& job) {
    job.command = command_from(request);
    const auto stem = fs::path(request.command[0]).stem().string();
    job.name = request.name.value_or(job_name_for(job.format, stem));
    job.index_word = request.index_word;
    job.is_independent = request.is_independent;
    job.resumes = request.resumes;
    job.options = request.options;
    job.setup = request.setup;
    job.log = request.log;
    if (job.log && fs::is_directory(*job.log) && !job.log->ends_with('/')) *job.log += '/';
}

}  // namespace

Strings command_from(const JobgenRequest& request) {
    auto command = request.command;
    if (command.empty() || command[0].empty())
        throw InputError("no script to run", "For example: tfhpc jobgen --cpus 4 train.py");
    if (const auto& word = request.index_word) {
        const auto has = [&](const std::string& text) { return has_substring(text, *word); };
        if (!request.array || word->empty() || std::ranges::none_of(command, has)) {
            throw InputError("--index needs --array, and its word among the script's arguments",
                             "For example: tfhpc jobgen --array 1-9 --index {} train.py --seed {}");
        }
    }
    std::error_code unknown;
    const bool is_here = fs::is_regular_file(command[0], unknown);
    const auto extension = lower(fs::path(command[0]).extension().string());
    if (extension == ".py" && !is_here) report_warning(command[0] + " does not exist here yet");
    if (extension == ".py" || (extension == ".sh" && is_here)) {
        if (command[0].starts_with('-')) command[0].insert(0, "./");
        command.insert(command.begin(), extension == ".py" ? "python" : "bash");
    } else if (is_here && !contains(command[0], '/') &&
               !Environment::of_this_process().find_program(command[0])) {
        command[0].insert(0, "./");
    }
    return command;
}

ScriptFormat format_for(const Site& site, const std::optional<std::string>& typed) {
    if (typed && lower(*typed) != "auto") {
        if (const auto format = value_named(*typed, script_formats)) return *format;
        throw InputError("there is no scheduler '" + lower(*typed) + "'",
                         suggest(lower(*typed), names_in(script_formats), "schedulers"));
    }
    if (!typed && site.config.jobs.format) return *site.config.jobs.format;
    const auto& environment = site.environment;
    if (site.uses_slurm() || slurm_is_configured(environment)) return ScriptFormat::slurm;
    if (environment.get("SGE_ROOT")) return ScriptFormat::sge;
    if (environment.get("LSF_ENVDIR")) return ScriptFormat::lsf;
    // Torque has a qsub too, with other directives, but not this file.
    std::error_code unknown;
    return fs::exists(environment.get("PBS_CONF_FILE").value_or("/etc/pbs.conf"), unknown)
               ? ScriptFormat::pbs
               : ScriptFormat::slurm;
}

UserJob plan_job(const Site& site, const JobgenRequest& typed) {
    const auto& defaults = site.config.jobs;
    UserJob job;
    job.format = format_for(site, typed.scheduler);
    const auto request = with_options_sorted(typed, job.format);
    if (!request.is_only_placed) {
        plan_script(request, job);
        plan_resumption(site, job);
    } else if (job.format != ScriptFormat::slurm) {
        throw InputError(
            "--placement prints options of sbatch, and none of " + title_of(job.format),
            "Leave it out, and copy the directives of the script.");
    }
    job.shape = shape_from(request, defaults.size);
    job.shape.allows_cpu = allows_cpu(site.environment);
    job.slurm = slurm_resources_from(request);
    if (job.format != ScriptFormat::slurm &&
        !(job.slurm.gpu_type.empty() && job.slurm.gres.empty())) {
        throw InputError("jobgen can ask " + title_of(job.format) + " only for a number of GPUs",
                         "Give the rest to --option, in that scheduler's words.");
    }
    job.account = request.account ? request.account : defaults.account;
    job.qos = request.qos ? request.qos : defaults.qos;
    job.nodelist = request.nodelist;
    job.excludes_by_choice = request.exclude.has_value();

    const auto catalog = site.catalog();
    job.software = software_of_shell(site, catalog, request.module);
    for (const auto& warning : job.software.warnings) report_warning(warning);
    const auto& modules = job.software.own_modules;
    for (const auto& module : modules) {
        if (const auto notice = catalog.notice_for(module)) report_warning(*notice);
    }
    const auto cluster =
        job.format == ScriptFormat::slurm ? site.cluster_if_reachable() : std::nullopt;
    plan_sweep(site, request, cluster, job);
    JobSpec spec{.module = job.module().value_or(""),
                 .shape = job.shape,
                 .preferred = defaults.partition,
                 .more_modules = {modules.begin() + (modules.empty() ? 0 : 1), modules.end()},
                 .own_code = needs_of_environment(site, job.software),
                 // Slurm takes one constraint, and the user's may be any expression.
                 .may_use_features = !request.constraint && !request.nodelist,
                 .may_change_partition = request.is_only_placed && !request.partition,
                 .barred = modules.empty() ? Strings{} : site.config.groups.exclude};
    if (const auto& own = spec.own_code;
        own && !job.module() && job.shape.gpus > 0 && own->needs.gpu_code.empty())
        report_warning(own->title + " seems to have no code for GPUs");
    const auto place_in = [&](const std::string& partitions) {
        spec.partitions = split(partitions, ',');
        return with_wishes(place_job(site, catalog, spec, job.format, cluster), request, spec);
    };
    job.place = place_in(request.partition.value_or(""));
    if (cluster && !request.is_only_placed) ask_slurm_about(site, job, place_in);
    for (const auto& note : job.place.notes) report_warning(note);
    return job;
}

}  // namespace tfhpc
