#include "scheduler/queued_jobs.hpp"

#include <map>

#include "scheduler/scheduler.hpp"
#include "scheduler/slurm_commands.hpp"

namespace tfhpc {

bool QueuedJob::loads_one_of(const Strings& names) const {
    for (const auto& word : modules.value_or(Strings{})) {
        for (const auto& name : names) {
            if (name == word || (contains(word, '/') && name.starts_with(word + '.'))) return true;
        }
    }
    return false;
}

Strings modules_in_script(std::string_view script) {
    Strings found;
    bool is_loading = false;
    for (auto line : split(script, '\n')) {
        if (trim(line).starts_with('#')) continue;
        std::ranges::replace_if(
            line, [](char c) { return contains(std::string_view("\"'=;&|()"), c); }, ' ');
        for (const auto& word : words(line)) {
            if (is_loading) add_once(found, word);
            is_loading = is_loading || word == "module" || word == "ml" || word == "--module";
        }
        is_loading = is_loading && line.ends_with('\\');
    }
    return found;
}

std::vector<QueuedJob> queued_jobs(const Environment& environment,
                                   std::optional<std::int64_t> before) {
    // Each script is one more question to the controller.
    constexpr std::size_t most_scripts = 2000;
    if (!environment.find_program("squeue") || !environment.find_program("scontrol"))
        throw SchedulerUnreachable("Slurm cannot be reached: squeue and scontrol are not on PATH");
    const auto listed =
        run_slurm_command({"squeue", "--all", "--noheader", "--format=%F|%u|%T"}, environment);
    if (listed.status != 0)
        throw SchedulerUnreachable("Slurm cannot be reached: " + slurms_words(listed.errors));
    std::map<std::int64_t, QueuedJob> by_age;
    for (const auto& line : split(listed.output, '\n')) {
        const auto cells = split(line, '|');
        const auto id = cells.size() == 3 ? parse_count(cells[0]) : std::nullopt;
        if (id && (!before || id < before))
            by_age.try_emplace(*id, QueuedJob{cells[0], cells[1], lower(cells[2])});
    }
    std::vector<QueuedJob> jobs;
    for (const auto& entry : by_age) {
        auto& job = jobs.emplace_back(entry.second);
        if (jobs.size() > most_scripts) continue;
        const auto script =
            run_slurm_command({"scontrol", "write", "batch_script", job.id, "-"}, environment);
        if (script.output.starts_with("#!")) job.modules = modules_in_script(script.output);
    }
    return jobs;
}

}  // namespace tfhpc
