#include "pipeline/record.hpp"

#include <array>
#include <csignal>

#include "model/json.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

constexpr const char* record_name = "build.json";
constexpr std::array state_names{"building", "proving",   "published", "unproved",
                                 "failed",   "cancelled", "removed",   "rehearsed"};

}  // namespace

const char* name_of(BuildState state) {
    return state_names.at(static_cast<std::size_t>(state));
}

BuildName rehearsal_of(BuildName name) {
    name.system = "rehearsal";
    return name;
}

NLOHMANN_JSON_SERIALIZE_ENUM(SchedulerKind,
                             {{SchedulerKind::local, "local"}, {SchedulerKind::slurm, "slurm"}})

void to_json(Json& json, BuildState state) {
    json = name_of(state);
}

void from_json(const Json& json, BuildState& state) {
    const std::string name = json;
    const auto* const found = std::ranges::find(state_names, name);
    if (found == state_names.end()) throw Error("'" + name + "' is not a state");
    state = static_cast<BuildState>(found - state_names.begin());
}

void list_fields(JsonFields& field, BuildJob& job) {
    field.required("name", job.name);
    field.required("nodes", job.nodes);
    field.required("cpus", job.cpus);
    field.required("memory_mib", job.memory_mib);
    field.required("minutes", job.minutes);
    field("gpus", job.gpus);
    field("tries", job.tries);
    field("id", job.id);
    field("follower", job.step_job);
    field("passed_on", job.passed_on);
    field("last_words", job.last_line);
    field.if_set("other_nodes", job.other_nodes);
    field.if_set("user", job.user);
}

void list_fields(JsonFields& field, BuildRecord& record) {
    list_fields(field, record.entry);
    field.required("state", record.state);
    field("detail", record.detail);
    field("failed_job", record.failed_job);
    field.required("fingerprint", record.fingerprint);
    field("provenance", record.provenance);
    field.required("scheduler", record.scheduler);
    field("glibc_limit", record.glibc_limit);
    field.if_set("work", record.work);
    field("publish_unproved", record.publish_unproved);
    field("can_resume", record.can_resume);
    field("tools_checksum", record.tools_checksum);
    field("features", record.features);
    field("overridden", record.overridden);
    field.if_set("outdated", record.outdated);
    field("build", record.build);
    field.required("proofs", record.proofs);
}

bool JobResult::was_killed() const {
    return status == 128 + SIGTERM || status == 128 + SIGKILL;
}

std::string JobResult::text() const {
    return "exited with status " + std::to_string(status) +
           (status == 128 + SIGILL ? " (illegal instruction)" : "") + " on " + node;
}

std::optional<fs::path> BuildRecord::wheel() const {
    if (!provenance.contains("wheel")) return std::nullopt;
    return wheel_directory() / provenance.at("wheel");
}

std::vector<BuildJob> BuildRecord::jobs() const {
    auto all = proofs;
    if (build) all.insert(all.begin(), *build);
    return all;
}

fs::path BuildRecord::output(const std::string& job, const char* extension) const {
    const auto kept = file(job, extension);
    return !work || fs::exists(kept) ? kept : *work / kept.filename();
}

std::optional<JobResult> BuildRecord::result_of(const BuildJob& job) const {
    list_directory(work.value_or(directory));  // makes an NFS client forget that a file was missing
    const auto fields = words(read_start(output(job.name, ".result"), mebibyte).value_or(""));
    const auto status = fields.size() == 2 ? parse_count(fields[0]) : std::nullopt;
    if (!status) return std::nullopt;
    return JobResult{static_cast<int>(*status), fields[1]};
}

BuildRecord BuildRecord::load(const fs::path& directory) {
    auto record = read_record<BuildRecord>(directory / record_name);
    record.directory = directory;
    return record;
}

void BuildRecord::save() const {
    write_record(directory / record_name, *this);
}

fs::path attempts_directory(const SiteLayout& site, const BuildName& name) {
    return site.builds() / name.module();
}

fs::path next_attempt(const fs::path& attempts) {
    std::int64_t last = 0;
    for (const auto& directory : list_directory(attempts)) {
        last = std::max(last, parse_count(directory.filename().string()).value_or(0));
    }
    return attempts / std::to_string(last + 1);
}

std::vector<BuildRecord> load_attempts(const fs::path& attempts) {
    std::vector<BuildRecord> records;
    for (const auto& directory : list_directory(attempts)) {
        // Tfhpc was killed as it opened the attempt.
        if (!fs::exists(directory / record_name)) continue;
        try {
            records.push_back(BuildRecord::load(directory));
        } catch (const Error& error) {
            report_warning(error.full_text());
        }
    }
    return records;
}

BuildRecord* served_attempt(std::vector<BuildRecord>& attempts, const Catalog& catalog) {
    BuildRecord* found = nullptr;
    for (auto& attempt : attempts) {
        const auto* served = catalog.find(attempt.entry.name);
        if (served == nullptr || !served->has_the_files_of(attempt.entry) ||
            attempt.state == BuildState::removed)
            continue;
        // Attempts at one environment have the same files, and a later one may have failed.
        if (found == nullptr || attempt.state == BuildState::published ||
            found->state != BuildState::published)
            found = &attempt;
    }
    return found;
}

bool has_newer_record(const fs::path& attempt) {
    try {
        refuse_newer_record(attempt / record_name);
        return false;
    } catch (const NewerFormatError&) {
        return true;
    }
}

std::vector<BuildRecord> attempts_to_change(const fs::path& attempts) {
    for (const auto& directory : list_directory(attempts))
        refuse_newer_record(directory / record_name);
    return load_attempts(attempts);
}

void remove_stray_attempts(const fs::path& attempts, const SiteLayout& site,
                           const Catalog& catalog) {
    std::set<fs::path> in_use;
    for (const auto* build : catalog.all_builds())
        in_use.insert(site.root / build->directory.value_or(""));
    std::error_code another_admins;
    fs::remove_all(attempts / ".trash", another_admins);
    for (const auto& directory : list_directory(attempts)) {
        if (!parse_count(directory.filename().string()) || in_use.contains(directory / "lib"))
            continue;
        try {
            const auto record = BuildRecord::load(directory);
            // An environment has no files here, but `promote` needs its record to bring it back.
            const auto is_its_own = [&](const RetiredBuild& one) {
                return one.build.name.module() == record.module() &&
                       one.build.has_the_files_of(record.entry);
            };
            if (record.state != BuildState::removed ||
                std::ranges::any_of(catalog.retired, is_its_own))
                continue;
        } catch (const Error&) {
            if (fs::exists(directory / record_name)) continue;
        }
        remove_atomically(directory);
    }
}

std::vector<BuildRecord> latest_attempts(const SiteLayout& site) {
    std::vector<BuildRecord> latest;
    for (const auto& package : list_directory(site.builds())) {
        for (const auto& build : list_directory(package)) {
            auto attempts = load_attempts(build);
            if (!attempts.empty()) latest.push_back(std::move(attempts.back()));
        }
    }
    return latest;
}

BuildRecord find_build(const Site& site, const std::string& module) {
    const auto aliases = site.catalog().aliases();
    const auto name = aliases.contains(module) ? aliases.at(module) : module;
    Strings known;
    for (const auto& build : latest_attempts(site.layout)) {
        if (build.module() == name) return build;
        known.push_back(build.module());
    }
    throw InputError("there is no build '" + module + "' in " + site.layout.root.string(),
                     suggest(module, known, "builds"));
}

BuildRecord find_served_build(const Site& site, const std::string& module) {
    const auto latest = find_build(site, module);
    auto attempts = load_attempts(latest.directory.parent_path());
    const auto* served = served_attempt(attempts, site.catalog());
    return served != nullptr ? *served : latest;
}

}  // namespace tfhpc
