#include "cli/builds_report.hpp"
#include "cli/command.hpp"
#include "pipeline/waiting.hpp"
#include "status/page.hpp"
#include "status/tables.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"
#include "support/hostlist.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct StatusOptions {
    std::optional<std::string> html;
    bool json = false;
};

Json time_json(const std::optional<std::int64_t>& time) {
    return time ? Json(format_time(*time)) : Json();
}

Json use_json(const std::optional<LastUse>& use) {
    return use ? Json{{"time", format_time(use->time)}, {"user", use->user}} : Json();
}

Json version_json(const VersionStatus& version, const Strings& groups) {
    auto gets = Json::array();
    for (std::size_t i = 0; i < version.shares.size(); ++i) {
        for (const auto& [offer, is_excluded, nodes] : version.shares[i]) {
            gets.push_back(
                {{"group", groups[i]},
                 {"module",
                  offer.build.empty() ? Json() : Json(version.module + '-' + offer.build)},
                 {"count", nodes.size()},
                 {"nodes", compress_hostlist(nodes)},
                 {"uses_gpus", offer.uses_gpus},
                 {"excluded", is_excluded},
                 {"reason", offer.why.empty() ? Json() : Json(offer.why)}});
        }
    }
    return {{"module", version.module},
            {"stage", version.is_hidden() ? "hidden" : "released"},
            {"ends_on", version.ends_on},
            {"default", version.is_default},
            {"series", version.series},
            {"bytes", version.disk.bytes},
            {"own_bytes", version.disk.own_bytes},
            {"last_proof", time_json(version.last_proof())},
            {"last_use", use_json(version.last_use())},
            {"builds", mapped(version.builds, [](auto& one) { return one.entry.name.module(); })},
            {"groups", gets}};
}

Json attempt_json(const SiteStatus& status, const BuildRecord& record) {
    const auto* served = status.find(record.entry.name);
    const auto build = served != nullptr ? *served : ServedBuild{};
    auto json = build_json(record);
    json.update(
        {{"served", served != nullptr},
         {"withdrawn_from", build.entry.withdrawn_from},
         {"hidden", build.entry.is_hidden},
         {"ends_on", build.entry.ends_on},
         {"last_proof", time_json(build.last_proof)},
         {"base_change", build.base_change},
         {"last_use", build.uses.empty() ? Json() : use_json(build.uses[0])},
         {"uses",
          served != nullptr && status.knows_uses ? Json(mapped(build.uses, use_json)) : Json()}});
    return json;
}

Json status_json(const SiteStatus& status) {
    Json json{{"builds", Json::array()},    {"versions", Json::array()},
              {"defaults", Json::object()}, {"series", Json::object()},
              {"leftovers", Json::array()}, {"served_bytes", status.disk.served_bytes}};
    for (const auto& build : status.records) json["builds"].push_back(attempt_json(status, build));
    for (const auto& version : status.versions) {
        if (!version.builds.empty())
            json["versions"].push_back(version_json(version, status.groups));
    }
    for (const auto& series : status.catalog.series) {
        const auto loads =
            status.catalog.is_released(series.module()) ? Json(series.module()) : Json();
        json["series"][series.alias()] = loads;
        if (series.is_default) json["defaults"][series.package] = loads;
    }
    for (const auto& leftover : status.disk.leftovers) {
        json["leftovers"].push_back({{"name", leftover.name},
                                     {"reason", leftover.reason},
                                     {"bytes", leftover.bytes},
                                     {"kept_until", time_json(leftover.until)}});
    }
    return json;
}

/// A file system that is not mounted leaves an empty directory or none. From cron, that must not
/// pass for a site with no builds. Only a site that nobody has named may be still to come.
void require_a_site(const Context& context) {
    const auto root = context.layout().root;
    for (const char* part : {"site.toml", "index.json", "nodes", "builds", "bases", "runtime",
                             "recipes", "packages", "downloads", "tools"}) {
        if (fs::exists(root / part)) return;
    }
    if (fs::exists(root) && !fs::is_directory(root)) return;  // opening it says so
    if (!context.site_flag && !context.environment.get("TFHPC_SITE")) {
        for (const char* variable : {"XDG_DATA_HOME", "HOME"}) {
            const auto own = context.environment.get(variable);
            if (own && root.string().starts_with((absolute_path(*own) / "").string())) return;
        }
        if (!fs::exists(root) && !list_directory(root.parent_path()).empty()) return;
    }
    throw InputError("there is no site in " + root.string(),
                     "Check that its file system is mounted, and check --site or TFHPC_SITE. "
                     "`tfhpc init` starts a new site.");
}

/// The page replaces the file that a link names, and never the link or a device.
fs::path page_file(const std::string& name) {
    if (name.empty() || name.ends_with('/') || (fs::exists(name) && !fs::is_regular_file(name))) {
        throw InputError("--html needs a file's name, and '" + name + "' is not one",
                         "Name one such as status.html, or - for standard output.");
    }
    auto file = absolute_path(name);
    while (fs::is_symlink(file)) file = file.parent_path() / fs::read_symlink(file);
    return file;
}

int status(const Context& context, const StatusOptions& options) {
    if (options.html == "-" && options.json)
        throw InputError("--html - and --json both print", "Give --html a file's name.");
    require_a_site(context);
    const auto site = context.site_to_follow();
    auto builds = current_builds(site);
    if (options.html == "-") {
        print_text(status_page(site));
    } else if (options.html) {
        const auto file = page_file(*options.html);
        write_atomically(file, status_page(site));
        report_progress("Wrote " + file.string());
    }
    if (options.html && !options.json) return exit_yes;
    const auto found = SiteStatus::of(site, std::move(builds));
    if (found.records.empty() && found.versions.empty())
        report_progress("There are no builds in " + site.layout.root.string());
    print_text(options.json ? json_text(status_json(found)) : status_tables(site, found));
    return exit_yes;
}

}  // namespace

Command status_command() {
    auto options = std::make_shared<StatusOptions>();
    return {.name = "status",
            .summary = "Show each version, what each group gets, and the builds under way",
            .example = "tfhpc status",
            .options = {{"--html", &options->html,
                         "Write a page of what runs where, for users; - prints it", "FILE"},
                        {"--json", &options->json, "Print JSON"}},
            .run = [options](const Context& context) { return status(context, *options); },
            .changes_site = true};
}

}  // namespace tfhpc
