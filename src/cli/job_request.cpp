#include "cli/job_request.hpp"

#include <algorithm>

#include "cli/fleet.hpp"
#include "launcher/this_node.hpp"
#include "scheduler/slurm.hpp"
#include "support/console.hpp"
#include "support/system.hpp"
#include "support/units.hpp"

namespace tfhpc {
namespace {

InputError unreadable(const std::string& flag, const std::string& text, std::string_view examples) {
    return InputError(flag + " '" + text + "' cannot be read",
                      "Write it like " + std::string(examples) + ".");
}

int count_from(const char* flag, const std::optional<std::string>& text, int usual, int least = 1) {
    constexpr std::int64_t most = 65533;  // what Slurm's fields hold
    if (!text) return usual;
    const auto count = parse_count(trim(*text)).value_or(-1);
    if (count < least || count > most) throw unreadable(flag, *text, "1 or 16");
    return static_cast<int>(count);
}

JobShape shape_from(const Site& site, const JobOptions& options) {
    const auto& usual = site.config.jobs.size;
    JobShape shape{count_from("--nodes", options.nodes, 1),
                   count_from("--tasks-per-node", options.tasks_per_node, 1),
                   count_from("--cpus", options.cpus, usual.cpus.value_or(1)),
                   count_from("--gpus", options.gpus, 0, 0),
                   usual.memory_mib,
                   usual.minutes};
    // To sbatch, 0 is all of a node's memory, and no limit on time.
    if (const auto& text = options.memory) {
        shape.memory_mib = trim(*text) == "0" ? 0 : parse_mebibytes(*text);
        if (!shape.memory_mib) throw unreadable("--mem", *text, size_examples);
    }
    if (const auto& text = options.time) {
        const bool is_unlimited = contains(words("0 unlimited infinite"), lower(trim(*text)));
        shape.minutes = is_unlimited ? 0 : parse_minutes(*text);
        if (!shape.minutes) throw unreadable("--time", *text, time_examples);
    }
    if (options.array) shape.array = JobArray::parse(*options.array);
    shape.allows_cpu = allows_cpu(site.environment);
    return shape;
}

Strings command_from(const JobOptions& options) {
    auto command = options.command;
    if (command.empty() || command[0].empty())
        throw InputError("no script to run", "For example: tfhpc jobgen --cpus 4 train.py");
    if (const auto& word = options.index_word) {
        const auto has = [&](const std::string& text) {
            return text.find(*word) != std::string::npos;
        };
        if (!options.array || word->empty() || std::none_of(command.begin(), command.end(), has)) {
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

/// The active one, if it was made on the Python of one of this module's builds.
std::optional<fs::path> virtual_environment_on(const Site& site, const Builds& builds) {
    const auto active = site.environment.get("VIRTUAL_ENV");
    if (!active) return std::nullopt;
    const auto settings = read_start(fs::path(*active) / "pyvenv.cfg", mebibyte).value_or("");
    for (const auto* build : builds) {
        const fs::path python = build->base.python;
        if (std::error_code missing;
            fs::equivalent(fs::path(*active) / "bin/python", python, missing) ||
            settings.starts_with("home = " + python.parent_path().string() + '\n'))
            return absolute_path(*active);
    }
    report_warning("the job will not use " + *active + ", which was not made with " +
                   builds[0]->base.python);
    return std::nullopt;
}

Confinement place_job(const Site& site, const Catalog& catalog, JobWish wish, bool is_slurm) {
    auto nodes = site.nodes();
    const auto cluster = is_slurm ? cluster_if_reachable(site) : std::nullopt;
    // This machine is where jobs are written, unless it is known to run them too.
    std::erase_if(nodes, [&](const Node& node) {
        return !cluster && node.partitions.empty() && node.name == short_host_name();
    });
    if (is_slurm) return confine_job(catalog, wish, nodes, cluster);
    // Grid Engine finds a queue by itself.
    if (wish.partitions.empty() && wish.preferred) wish.partitions = {*wish.preferred};
    for (auto& node : nodes) {
        if (wish.partitions.empty()) node.partitions.clear();
    }
    return confine_job(catalog, wish, nodes, cluster);
}

}  // namespace

std::string scheduler_for(const Site& site, const JobOptions& options) {
    auto name = lower(options.scheduler.value_or(site.config.jobs.scheduler));
    if (name == "auto") {
        const bool has_slurm =
            site.config.scheduler == "slurm" || slurm_is_configured(site.environment);
        return site.environment.get("SGE_ROOT") && !has_slurm ? "sge" : "slurm";
    }
    const Strings known{"slurm", "sge"};
    if (!contains(known, name))
        throw InputError("there is no scheduler '" + name + "'",
                         suggest(name, known, "schedulers"));
    return name;
}

UserJob plan_job(const Site& site, const JobOptions& options) {
    const auto& usual = site.config.jobs;
    const bool is_slurm = scheduler_for(site, options) == "slurm";
    if (options.qos && !is_slurm) throw InputError("Grid Engine has no QoS", "Leave out --qos.");
    UserJob job;
    job.command = command_from(options);
    job.shape = shape_from(site, options);
    const auto stem = fs::path(options.command[0]).stem().string();
    job.name = options.name.value_or(is_slurm ? stem : sge_job_name(stem));
    job.index_word = options.index_word;
    job.is_independent = options.is_independent;
    job.account = options.account ? options.account : usual.account;
    job.qos = options.qos ? options.qos : usual.qos;

    const auto catalog = site.catalog();
    job.module = catalog.resolve(options.module.value_or(
        usual.module.value_or(catalog.series.empty() || catalog.aliases().contains(usual_package())
                                  ? usual_package()
                                  : catalog.series[0].package)));
    job.virtual_environment = virtual_environment_on(
        site, catalog.builds_with_retired(catalog.builds_of(job.module)[0]->name.version_module()));
    job.place = place_job(
        site, catalog,
        {job.module, job.shape, split(options.partition.value_or(""), ','), usual.partition},
        is_slurm);
    for (const auto& note : job.place.notes) report_warning(note);
    return job;
}

}  // namespace tfhpc
