#include <unistd.h>

#include "cli/command.hpp"
#include "cli/node_report.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/interrupt.hpp"
#include "support/json.hpp"
#include "survey/cluster.hpp"

namespace tfhpc {
namespace {

constexpr const char* ingest_later =
    "Keep the output of `tfhpc survey --json`, and give it to `tfhpc survey --ingest FILE` where "
    "the site can be written.";

struct SurveyOptions : SurveyRequest {
    bool cluster = false;
    Strings ingest;
    std::optional<std::string> forget;
    bool json = false;
};

/// Refuses an option that would be ignored.
void check_options(const SurveyOptions& given) {
    const auto only = [](bool is_used, bool is_allowed, const std::string& rule) {
        if (is_used && !is_allowed)
            throw InputError(rule, "`tfhpc survey --help` shows how it is used.");
    };
    const bool is_one = given.files.any() || given.name || given.record;
    const auto modes = {given.cluster, !given.ingest.empty(), given.forget.has_value(), is_one};
    only(true, std::ranges::count(modes, true) <= 1,
         "--cluster, --ingest, --forget and the options for one machine do not go together");
    only(given.nodes || given.wait || given.sample || given.refresh, given.cluster,
         "--nodes, --wait, --sample and --refresh only go with --cluster");
    only(given.partition.has_value(), !given.forget, "--partition does not go with --forget");
    only(given.no_save, !given.forget, "--no-save does not go with --forget");
    only(given.glibc.has_value(), given.files.any(), "--glibc only goes with recordings");
    only(given.record.has_value(), !given.files.any(),
         "--record is for this machine, and does not go with recordings");
    only(given.name.has_value(), is_plain_name(given.name.value_or("")),
         "--name may hold letters, digits and . _ + -, and starts with a letter or a digit");
}

int survey_one(const Site& site, const SurveyOptions& options) {
    const auto surveyed = survey_one_node(site, options);
    print_node(site, surveyed, options.json);
    try {
        if (options.saves())
            report_progress("Saved in " + SurveySaver(site).save(surveyed).string());
    } catch (const NewerFormatError&) {
        throw;
    } catch (const Error& error) {
        throw Error(std::string("the survey is not saved: ") + error.what(), ingest_later);
    }
    return exit_yes;
}

int survey_many(const Site& site, const SurveyOptions& options) {
    const auto results = options.cluster ? survey_through_slurm(site, options)
                                         : ingest_surveys(site, options.ingest, options);
    print_nodes(site, results, options.json);
    if (results.has_saved) report_progress("Saved in " + site.layout.nodes().string());
    for (const auto& fault : results.faults) report_error(fault);
    if (InterruptGuard::received() != 0) return 128 + InterruptGuard::received();
    if (!results.faults.empty()) return exit_bad_input;
    return results.missed.empty() ? exit_yes : exit_no;
}

/// With root_squash, root may be unable even to read the site. It still gets its survey printed.
int survey_without_site(Context context, SurveyOptions options) {
    const auto root = context.layout().root;
    const bool would_save = options.saves();
    context.site_flag = "/dev/null/none";
    options.no_save = true;
    auto no_site = context.site();
    no_site.program = "tfhpc";
    survey_one(no_site, options);
    const Error error("this user may not read the site " + root.string() +
                          ", so nothing is saved or known of its builds",
                      ingest_later);
    if (would_save) throw Error(error);
    report_warning(error.what());
    return exit_yes;
}

int survey(const Context& context, const SurveyOptions& options) {
    check_options(options);
    const auto site = [&] {
        return options.saves() ? context.site_to_write() : context.site_to_follow();
    };
    if (options.cluster || !options.ingest.empty()) return survey_many(site(), options);
    if (options.forget) {
        const auto forgotten = forget_nodes(context.site_to_follow(), *options.forget);
        print_text(options.json ? json_text({{"forgotten", forgotten}})
                                : "Forgot " + compress_hostlist(forgotten) + '\n');
        return exit_yes;
    }
    if (::access(context.layout().config_file().c_str(), R_OK) != 0 && errno == EACCES) {
        return survey_without_site(context, options);
    }
    return survey_one(site(), options);
}

}  // namespace

Command survey_command() {
    auto options = std::make_shared<SurveyOptions>();
    auto& files = options->files;
    const std::vector<Option> list{
        {"--cluster", &options->cluster, "Survey each node that is not yet, through Slurm"},
        {"--partition", &options->partition,
         "With --cluster, only this partition; else the node's partitions", "P",
         Completion::partitions},
        {"--nodes", &options->nodes, "With --cluster, just these, even if surveyed or powered off",
         "LIST", Completion::nodes},
        {"--sample", &options->sample, "Survey one node of each kind, and infer the rest"},
        {"--refresh", &options->refresh, "Also survey those that already are"},
        {"--wait", &options->wait, "Give up after this long with no node answering", "TIME"},
        {"--cpuid", &files.cpuid, "A CPUID dump, in place of this machine", "FILE"},
        {"--cpuinfo", &files.cpuinfo, "/proc/cpuinfo, lscpu's output or a flags line; - is stdin",
         "FILE"},
        {"--topology", &files.topology, "lstopo's XML", "FILE"},
        {"--nvidia-smi", &files.nvidia_smi, "nvidia-smi's table, list or CSV", "FILE"},
        {"--glibc", &options->glibc, "The recorded machine's glibc, as in 2.17", "VERSION"},
        {"--name", &options->name, "The node's name; recordings are saved only with one", "NODE"},
        {"--record", &options->record, "Also keep this machine's raw recordings", "DIR"},
        {"--ingest", &options->ingest, "Save --json output, also as clush or pdsh collect it",
         "FILE..."},
        {"--forget", &options->forget, "Drop these nodes' records", "LIST", Completion::nodes},
        {"--no-save", &options->no_save, "Only look"},
        {"--json", &options->json, "Print JSON"},
    };
    return {.name = "survey",
            .summary = "Describe and record this node, each node of the cluster, or a recording",
            .example =
                "tfhpc survey --cluster\n"
                "ssh old grep -m1 flags /proc/cpuinfo | tfhpc survey --cpuinfo - --name old",
            .options = list,
            .run = [options](const Context& context) { return survey(context, *options); },
            .changes_site = true};
}

}  // namespace tfhpc
