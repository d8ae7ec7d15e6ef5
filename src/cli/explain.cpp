#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "cli/findings_report.hpp"
#include "cli/selection.hpp"
#include "launcher/this_node.hpp"
#include "model/choice.hpp"
#include "scheduler/slurm.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/json.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

struct ExplainOptions {
    std::optional<std::string> log, job, ended;
    Strings nodes;
    bool has_gpus = false;
    bool json = false;
};

/// "a Westmere without AVX"
std::string kind_of(const Site& site, const Node& node) {
    auto name = node.microarch.value_or(node.arch) + (node.microarch ? "" : " node");
    if (node.microarch) name.replace(0, 1, upper(name.substr(0, 1)));
    auto text = (contains(std::string_view("AEIOUax"), name[0]) ? "an " : "a ") + name;
    const auto* level = site.isa().highest_on(node);
    if (level != nullptr && level != &site.isa().levels.back() && level[1].arch == node.arch) {
        auto missing = missing_from(node.features, level[1].features);
        if (!level[1].signs.empty() && missing.contains(level[1].signs[0]))
            missing = {level[1].signs[0]};
        text += " without " + display_name(*missing.begin());
    }
    if (node.glibc) text += ", with glibc " + node.glibc->text();
    for (const auto& gpu : node.capabilities()) text += ", a GPU of capability " + gpu.text();
    return text;
}

/// A sentence for each kind of node, with the modules that run there.
Strings about_nodes(const Site& site, const Strings& names) {
    const auto catalog = site.catalog();
    std::map<std::string, Strings> alike;
    for (const auto& name : names) {
        const auto node = site.node(name);
        Strings modules;
        for (const auto& build : catalog.builds) {
            const auto module = build.name.version_module();
            if (node && !contains(modules, module) && choose(catalog, module, *node).is_sure())
                modules.push_back(module);
        }
        alike[!node ? "not surveyed."
                    : kind_of(site, *node) + ". " +
                          (modules.empty() ? "No published module runs there."
                                           : "What runs there: " + join(modules, " "))]
            .push_back(name);
    }
    Strings sentences;
    for (const auto& [text, nodes] : alike)
        sentences.push_back((nodes.size() > 1 ? "each of " : "") + compress_hostlist(nodes) +
                            " is " + text);
    return sentences;
}

/// How Slurm saw the job end counts as one more line of its log, after the others.
void add_ending(const PastJob& job, const std::vector<Signature>& signatures,
                std::vector<Finding>& findings) {
    LogScanner scanner(signatures);
    scanner.feed("The job ended as " + job.state + " with exit status " +
                 std::to_string(job.status) + ".");
    for (auto& finding : scanner.finish()) {
        const auto covers = [&](const Finding& other) {
            return other.signature == finding.signature ||
                   contains(other.signature->replaces, finding.signature->id);
        };
        finding.line = 0;
        if (std::none_of(findings.begin(), findings.end(), covers)) findings.push_back(finding);
    }
}

Json findings_json(const std::vector<Finding>& findings, bool has_gpus) {
    auto list = Json::array();
    for (const auto& finding : findings) {
        list.push_back({{"id", finding.signature->id},
                        {"line", finding.line == 0 ? Json() : Json(finding.line)},
                        {"severity", severity_of(finding, has_gpus)},
                        {"cause", finding.signature->cause},
                        {"remedy", finding.signature->remedy},
                        {"text", finding.text}});
    }
    return list;
}

/// The job that runs this, whose command has just ended.
PastJob own_job(const Environment& environment, const std::string& status) {
    const auto number = parse_count(status).value_or(-1);
    if (number < 0 || number > 255)
        throw InputError("--ended '" + status + "' is not an exit status", "Give it $?.");
    const fs::path output = "/proc/self/fd/2";
    return {"FAILED", static_cast<int>(number),
            expand_hostlist(
                environment.get("SLURM_JOB_NODELIST").value_or(this_node_name(environment))),
            was_granted_a_gpu(environment), fs::is_regular_file(output) ? output : "/dev/null"};
}

int explain(const Site& site, const ExplainOptions& options) {
    const auto signatures = load_signatures(site.resources);
    auto nodes = options.nodes.empty() ? Strings{} : names_of(nodes_named(site, options.nodes, {}));
    std::optional<PastJob> job;
    if (options.job)
        job = SlurmScheduler(site.resources.helper("tfhpc-slurm"), {}, site.environment)
                  .recall(*options.job);
    if (options.ended) job = own_job(site.environment, *options.ended);
    if (job && nodes.empty()) nodes = job->nodes;

    std::vector<Finding> findings;
    if (options.log || !job || read_start(job->output, 1)) {
        findings = scan_log(options.log.value_or(job ? job->output.string() : "-"), signatures);
    } else {
        report_warning("cannot read " + job->output.string() + "; give the job's output file too");
    }
    if (job) add_ending(*job, signatures, findings);
    const bool has_gpus = options.has_gpus || (job && job->had_gpus);
    const auto errors_end = std::stable_partition(
        findings.begin(), findings.end(),
        [&](const Finding& one) { return severity_of(one, has_gpus) == "error"; });

    const auto about = about_nodes(site, nodes);
    if (options.json) {
        print_text(json_text({{"findings", findings_json(findings, has_gpus)}, {"nodes", about}}));
    } else {
        if (options.ended) print_line("\ntfhpc: the command exited with status " + *options.ended);
        print_text(findings_report(findings, has_gpus));
        for (const auto& sentence : about) print_line("Node    " + sentence);
    }
    return errors_end == findings.begin() ? exit_no : exit_yes;
}

}  // namespace

Command explain_command() {
    auto options = std::make_shared<ExplainOptions>();
    return {
        .name = "explain",
        .summary = "Tell why a build or a job failed, and what to do",
        .example = "tfhpc explain --job 1234\ntfhpc explain build.log",
        .options = {{"LOG", &options->log, "Its output (default: the job's, or standard input)"},
                    {"--job", &options->job, "Add what Slurm knows of this job", "ID"},
                    {"--ended", &options->ended,
                     "In a job whose command exited so: read the job's own output", "STATUS"},
                    {"--node", &options->nodes, "Add what the survey knows of this node", "N"},
                    {"--gpu", &options->has_gpus, "The job was meant to use a GPU"},
                    {"--json", &options->json, "Print JSON"}},
        .run = [options](const Context& context) { return explain(context.site(), *options); }};
}

}  // namespace tfhpc
