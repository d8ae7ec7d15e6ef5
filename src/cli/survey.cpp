#include <unistd.h>

#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "cli/node_report.hpp"
#include "cli/survey_cluster.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/json.hpp"
#include "survey/collected.hpp"
#include "survey/recording_files.hpp"

namespace tfhpc {
namespace {

constexpr const char* ingest_later =
    "Keep the output of `tfhpc survey --json`, and give it to `tfhpc survey --ingest FILE` where "
    "the site can be written.";

struct SurveyOptions : ClusterOptions {
    bool cluster = false;
    RecordingFiles files;
    std::optional<std::string> name, glibc, record, forget;
    Strings ingest;
};

/// Refuses an option that would be ignored.
void check_options(const SurveyOptions& given) {
    const auto only = [](bool is_used, bool is_allowed, const std::string& rule) {
        if (is_used && !is_allowed)
            throw InputError(rule, "`tfhpc survey --help` shows how it is used.");
    };
    const bool is_one = given.files.any() || given.name || given.record;
    const auto modes = {given.cluster, !given.ingest.empty(), given.forget.has_value(), is_one};
    only(true, std::count(modes.begin(), modes.end(), true) <= 1,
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

void state_partitions(const SurveyOptions& options, Node& node) {
    if (!options.partition) return;
    node.partitions.clear();
    node.from_slurm = false;
    for (const auto& name : split(*options.partition, ',')) {
        if (trim(name).empty()) throw InputError("--partition has an empty name");
        node.partitions.emplace_back(trim(name));
    }
}

Recording gather(const Site& site, const SurveyOptions& options) {
    auto recording = options.files.any()
                         ? read_recording_files(options.files)
                         : record_this_machine(site.environment, site.resources.helper(""));
    if (options.name) recording.node = *options.name;
    if (options.glibc) recording.glibc = Version::parse(*options.glibc);
    if (options.glibc && !recording.glibc)
        throw InputError("--glibc '" + *options.glibc + "' is not a version",
                         "Write it like 2.17.");
    if (options.record) {
        write_recording_files(recording, *options.record);
        report_progress("Recorded in " + *options.record);
    }
    return recording;
}

void save_or_advise(const Site& site, const Node& node) {
    try {
        report_progress("Saved in " + site.save_node(node).string());
    } catch (const NewerFormatError&) {
        throw;
    } catch (const Error& error) {
        throw Error(std::string("the survey is not saved: ") + error.what(), ingest_later);
    }
}

int survey_one(const Site& site, const SurveyOptions& options) {
    auto node = Interpreter(site)(gather(site, options));
    const bool saves = !options.no_save && !node.name.empty();
    if (saves && node.features.empty()) {
        throw InputError(
            "nothing tells the CPU features of " + node.name + ", so it would fit no group",
            "Add --cpuinfo or --cpuid, or leave out --name.");
    }
    state_partitions(options, node);
    const auto sighting = compare_with_record(site, std::move(node));
    print_text(options.json ? json_text(node_json(site, site.catalog(), sighting))
                            : node_report(site, sighting));
    if (saves) save_or_advise(site, sighting.node);
    return exit_yes;
}

int ingest(const Site& site, const SurveyOptions& options) {
    const Interpreter interpret(site);
    Collected collected;
    for (const auto& file : options.ingest) {
        collect_surveys(read_text_input(file, 256 * mebibyte), input_name(file), interpret,
                        collected);
    }
    std::map<std::string, Node> latest;
    for (auto& node : collected.nodes) latest[node.name] = std::move(node);
    std::vector<Sighting> sightings;
    for (auto& [name, node] : latest) {
        collected.silent.erase(name);
        state_partitions(options, node);
        sightings.push_back(compare_with_record(site, std::move(node)));
        if (!options.no_save) site.save_node(sightings.back().node);
    }
    print_nodes(site, std::move(sightings), collected.silent, options.json);
    if (!options.no_save && !latest.empty())
        report_progress("Saved in " + site.layout.nodes().string());
    for (const auto& fault : collected.faults) report_error(fault);
    if (!collected.faults.empty()) return exit_bad_input;
    return collected.silent.empty() ? exit_yes : exit_no;
}

int forget(const Site& site, const SurveyOptions& options) {
    Strings forgotten;
    for (const auto& name : expand_hostlist(*options.forget)) {
        if (site.forget_node(name)) forgotten.push_back(name);
    }
    if (forgotten.empty()) {
        throw InputError(
            "'" + *options.forget + "' is not surveyed in " + site.layout.root.string(),
            did_you_mean(*options.forget, names_of(site.nodes())));
    }
    print_text(options.json ? json_text({{"forgotten", forgotten}})
                            : "Forgot " + compress_hostlist(forgotten) + '\n');
    return exit_yes;
}

bool saves(const SurveyOptions& options) {
    return !options.no_save && (options.name || !options.files.any());
}

/// Root on a mount that squashes it may not even look into the site, and still gets its survey.
int survey_without_site(Context context, SurveyOptions options) {
    const auto root = context.layout().root;
    const bool would_save = saves(options);
    context.site_flag = "/dev/null/none";
    options.no_save = true;
    survey_one(context.site(), options);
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
        return saves(options) ? context.site_to_write() : context.site_to_follow();
    };
    if (options.cluster) return survey_through_slurm(site(), options);
    if (!options.ingest.empty()) return ingest(site(), options);
    if (options.forget) return forget(context.site(), options);
    if (::access(context.layout().config_file().c_str(), R_OK) != 0 && errno == EACCES) {
        return survey_without_site(context, options);
    }
    return survey_one(site(), options);
}

}  // namespace

Command survey_command() {
    auto options = std::make_shared<SurveyOptions>();
    auto& files = options->files;
    return {
        .name = "survey",
        .summary = "Describe and record this node, each node of the cluster, or a recording",
        .example =
            "tfhpc survey --cluster\n"
            "ssh old grep -m1 flags /proc/cpuinfo | tfhpc survey --cpuinfo - --name old",
        .options =
            {{"--cluster", &options->cluster, "Survey each node that is not yet, through Slurm"},
             {"--partition", &options->partition,
              "With --cluster, only this partition; else the node's partitions", "P"},
             {"--nodes", &options->nodes,
              "With --cluster, just these, even if surveyed or powered off", "LIST"},
             {"--sample", &options->sample, "Survey one node of each kind, and infer the rest"},
             {"--refresh", &options->refresh, "Also survey those that already are"},
             {"--wait", &options->wait, "Give up after this long with no node answering", "TIME"},
             {"--cpuid", &files.cpuid, "A CPUID dump, in place of this machine", "FILE"},
             {"--cpuinfo", &files.cpuinfo,
              "/proc/cpuinfo, lscpu's output or a flags line; - is stdin", "FILE"},
             {"--topology", &files.topology, "lstopo's XML", "FILE"},
             {"--nvidia-smi", &files.nvidia_smi, "The CSV of nvidia-smi --query-gpu", "FILE"},
             {"--glibc", &options->glibc, "The recorded machine's glibc, as in 2.17", "VERSION"},
             {"--name", &options->name, "The node's name; recordings are saved only with one",
              "NODE"},
             {"--record", &options->record, "Also keep this machine's raw recordings", "DIR"},
             {"--ingest", &options->ingest, "Save --json output, also as clush or pdsh collect it",
              "FILE..."},
             {"--forget", &options->forget, "Drop these nodes' records", "LIST"},
             {"--no-save", &options->no_save, "Only look"},
             {"--json", &options->json, "Print JSON"}},
        .run = [options](const Context& context) { return survey(context, *options); }};
}

}  // namespace tfhpc
