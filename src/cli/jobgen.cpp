#include <fstream>
#include <memory>

#include "cli/command.hpp"
#include "cli/job_request.hpp"
#include "support/console.hpp"
#include "support/json.hpp"
#include "support/process.hpp"

namespace tfhpc {
namespace {

struct JobgenOptions {
    JobOptions job;
    std::optional<std::string> output;
    bool submit = false;
    bool json = false;
};

void write_script(const fs::path& file, const std::string& script, const Strings& command) {
    std::error_code missing;
    for (const auto& word : command) {
        if (!fs::equivalent(file, word, missing)) continue;
        throw InputError("-o " + file.string() + " would overwrite what the job is to run",
                         "Choose another name, such as job.sh.");
    }
    std::ofstream stream(file);
    if (!(stream << script << std::flush)) throw_system_error("write", file);
    report_progress("Wrote " + file.string());
}

int jobgen(const Site& site, const JobgenOptions& options) {
    const bool is_slurm = scheduler_for(site, options.job) == "slurm";
    const auto job = plan_job(site, options.job);
    const auto script = is_slurm ? render_slurm_job(site, job) : render_sge_job(site, job);
    if (options.output) write_script(*options.output, script, options.job.command);
    Outcome queued;
    // sbatch, not libslurm, since only it reads the #SBATCH lines.
    if (options.submit)
        queued = run_program({{is_slurm ? "sbatch" : "qsub"}, site.environment}, script);
    if (!queued.errors.empty()) report_progress(trim(queued.errors));
    if (options.json) {
        const auto& said = queued.output;
        const auto start = std::min(said.find_first_of("0123456789"), said.size());
        const auto id = said.substr(start, said.find_first_not_of("0123456789", start) - start);
        print_text(json_text({{"module", job.module},
                              {"script", script},
                              {"job", id.empty() || queued.status != 0 ? Json() : Json(id)}}));
    } else {
        print_text(options.submit || options.output ? queued.output : script);
    }
    return queued.status == 0 ? exit_yes : exit_no;
}

}  // namespace

Command jobgen_command() {
    auto options = std::make_shared<JobgenOptions>();
    auto& job = options->job;
    return {
        .name = "jobgen",
        .summary = "Write a job script for SCRIPT [ARG]... that lands only where its module runs",
        .example =
            "tfhpc jobgen --module tensorflow/1.x --cpus 4 --time 2h -o job.sh train.py --epochs "
            "3\n"
            "tfhpc jobgen --array 1-20 --index {} --submit train.py --seed {}",
        .options = {{"--module", &job.module, "The module (default: the site's)", "M"},
                    {"--cpus", &job.cpus, "CPUs, and so threads, for each task (default: 1)", "N"},
                    {"--gpus", &job.gpus, "GPUs for each task", "N"},
                    {"--nodes", &job.nodes, "Nodes (default: 1)", "N"},
                    {"--tasks-per-node", &job.tasks_per_node, "Tasks on each node (default: 1)",
                     "N"},
                    {"--independent", &job.is_independent, "The tasks do not train together"},
                    {"--mem", &job.memory, "Memory on each node, as in 4G", "SIZE"},
                    {"--time", &job.time, "The time limit, as in 90, 2h or 1:30:00", "TIME"},
                    {"--array", &job.array, "A job for each index, as in 1-100%4", "A"},
                    {"--index", &job.index_word, "In the arguments, this stands for the index",
                     "WORD"},
                    {"--name", &job.name, "The job's name (default: the script's)", "NAME"},
                    {"--partition", &job.partition, "The partition or queue", "P"},
                    {"--account", &job.account, "The account to charge", "NAME"},
                    {"--qos", &job.qos, "Slurm's quality of service", "NAME"},
                    {"--scheduler", &job.scheduler, "Whose script it is (default: the site's)",
                     "slurm|sge"},
                    {"-o,--output", &options->output, "Write the script to a file", "FILE"},
                    {"--submit", &options->submit, "Queue it"},
                    {"--json", &options->json, "Print JSON"}},
        .tail = &job.command,
        .run = [options](const Context& context) { return jobgen(context.site(), *options); }};
}

}  // namespace tfhpc
