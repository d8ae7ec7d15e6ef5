#include "pipeline/prove.hpp"

#include "cli/command.hpp"
#include "site/reach.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/interrupt.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct ProveOptions : ProveRequest {
    bool json = false;
};

/// A row for the nodes where a build has passed, and one for each other outcome.
std::string proofs_table(const std::vector<Proof>& proofs) {
    std::vector<Strings> rows{{"BUILD", "NODES", "RESULT"}};
    for (auto next = proofs.begin(); next != proofs.end();) {
        const auto& build = next->build;
        Strings winners;
        Strings passed_on;
        std::map<std::string, Strings> others;
        for (; next != proofs.end() && next->build == build; ++next) {
            append(winners, next->winners());
            if (next->passed_on) passed_on.push_back(*next->passed_on);
            const auto failed_on =
                mapped(next->failures, [](const auto& one) { return one.first; });
            if (!failed_on.empty())
                append(others["failed on " + in_words(failed_on)], next->losers());
            if (next->result == ProofResult::passed || next->result == ProofResult::failed)
                continue;
            auto nodes = expand_hostlist(next->nodes);
            std::erase_if(nodes, [&](const auto& node) { return contains(failed_on, node); });
            const std::string outcome =
                next->result == ProofResult::waiting ? "waiting" : "not proved";
            append(others[outcome + (next->detail.empty() ? "" : ": " + next->detail)], nodes);
        }
        if (!winners.empty())
            rows.push_back(
                {build, short_hostlist(winners), "proved on " + short_hostlist(passed_on)});
        for (const auto& [outcome, nodes] : others)
            rows.push_back({build, short_hostlist(nodes), outcome});
    }
    return format_table(rows);
}

std::string shift_text(const Shift& shift) {
    const bool is_one = shift.nodes.size() == 1;
    const std::string verb = shift.way == Shift::Way::lost       ? " lost "
                             : shift.way == Shift::Way::regained ? " regained "
                             : is_one                            ? " is still without "
                                                                 : " are still without ";
    std::vector<Strings> rows;
    if (!shift.partitions.empty()) rows.push_back({"Partitions", join(shift.partitions, ", ")});
    if (!shift.modules.empty()) rows.push_back({"Modules", join(shift.modules, ", ")});
    if (shift.way != Shift::Way::regained) {
        rows.push_back({"Instead", shift.instead == shift.build
                                       ? "the same build, on the CPU"
                                       : shift.instead.value_or("no build of this version")});
    }
    if (!shift.changes.empty()) rows.push_back({"Changed", join(shift.changes, "; ")});
    rows.push_back({"Why", shift.why});
    if (shift.log) rows.push_back({"Log", *shift.log});
    return short_hostlist(shift.nodes) + verb + (shift.is_of_gpus ? "the GPUs in " : "") +
           shift.build + '\n' + indented(format_table(rows), 2);
}

std::string prove_text(const ProveReport& report) {
    Strings parts;
    if (!report.proofs.empty()) parts.push_back(proofs_table(report.proofs));
    std::string lines;
    for (const auto& [changes, nodes] : report.updated)
        lines += "Changed on " + short_hostlist(nodes) + ": " + join(changes, "; ") + '\n';
    for (const auto& [why, nodes] : report.unreached)
        lines += "Not reached: " + short_hostlist(nodes) + " (" + why + ")\n";
    for (const auto& remark : report.remarks) lines += remark.build + ": " + remark.text + '\n';
    if (!lines.empty()) parts.push_back(lines);
    append(parts, mapped(report.shifts, shift_text));
    return join(parts, "\n");
}

Json shift_json(const Shift& shift) {
    return {{"build", shift.build},
            {"nodes", shift.nodes},
            {"partitions", shift.partitions},
            {"modules", shift.modules},
            {"only_gpus", shift.is_of_gpus},
            {"instead", shift.instead},
            {"changes", shift.changes},
            {"why", shift.why},
            {"log", shift.log}};
}

Json prove_json(const ProveReport& report) {
    Json json;
    for (const char* key :
         {"proofs", "lost", "still_without", "regained", "updated", "unreached", "remarks"})
        json[key] = Json::array();
    for (const auto& proof : report.proofs) {
        const bool has_passed = proof.result == ProofResult::passed;
        json["proofs"].push_back(
            {{"build", proof.build},
             {"nodes", has_passed ? proof.winners() : expand_hostlist(proof.nodes)},
             {"on_gpu", proof.uses_gpu},
             {"result", name_of(proof.result)},
             {"passed_on", proof.passed_on},
             {"failures", proof.failures},
             {"detail", proof.detail}});
    }
    for (const auto& shift : report.shifts) {
        json[shift.way == Shift::Way::lost       ? "lost"
             : shift.way == Shift::Way::regained ? "regained"
                                                 : "still_without"]
            .push_back(shift_json(shift));
    }
    for (const auto& [changes, nodes] : report.updated)
        json["updated"].push_back({{"nodes", nodes}, {"changes", changes}});
    for (const auto& [why, nodes] : report.unreached)
        json["unreached"].push_back({{"nodes", nodes}, {"why", why}});
    for (const auto& [build, text, is_problem] : report.remarks)
        json["remarks"].push_back({{"build", build}, {"text", text}, {"problem", is_problem}});
    return json;
}

int prove(const Site& site, const ProveOptions& options) {
    const auto report = prove_again(site, options);
    print_text(options.json ? json_text(prove_json(report)) : prove_text(report));
    if (report.proofs.empty() && report.remarks.empty())
        report_progress("There is no build to prove in " + site.layout.root.string());
    if (contains(mapped(report.proofs, &Proof::result), ProofResult::waiting)) {
        report_progress(
            report.needs_a_command
                ? "The jobs go on. Their results take effect at the next `tfhpc status`."
                : "The jobs go on. `tfhpc status` shows a build that they withdraw.");
    }
    if (InterruptGuard::received() != 0) return 128 + InterruptGuard::received();
    return report.is_well() ? exit_yes : exit_no;
}

}  // namespace

Command prove_command() {
    auto options = std::make_shared<ProveOptions>();
    const std::vector<Option> list{
        {"MODULE", &options->modules, "A version or a build (default: all, hidden ones too)", "",
         Completion::modules},
        {"--nodes", &options->nodes, "One of each kind among these, even if powered off", "LIST",
         Completion::nodes},
        {"--wait", &options->wait, "Give up after this long with no proof ending (default: 1h)",
         "TIME"},
        {"--no-wait", &options->no_wait, "Return once the proofs are queued"},
        {"--json", &options->json, "Print JSON"},
    };
    return {.name = "prove",
            .summary = "Run the proofs again after an update, and say who has lost what",
            .example = "tfhpc prove\ntfhpc prove tensorflow/2.x --nodes 'gpu[01-08]'",
            .options = list,
            .run = [options](
                       const Context& context) { return prove(context.site_to_write(), *options); },
            .changes_site = true};
}

}  // namespace tfhpc
