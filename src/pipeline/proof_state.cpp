#include "pipeline/proof_state.hpp"

#include <unistd.h>

#include <cstring>

#include "model/json.hpp"
#include "pipeline/placement.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

constexpr const char* proof_state_name = "proved.json";

std::optional<std::string> why_base_is_unusable(const Base& base) {
    for (const auto& path : {base.prefix, base.python, base.site_packages}) {
        if (::access(path.c_str(), X_OK) == 0) continue;
        const int error = errno;
        const auto start = "the environment " + base.prefix;
        if (error != ENOENT) return start + " cannot be used: " + std::strerror(error);
        return start + (path == base.prefix ? " has been moved or deleted"
                                            : " has lost " + path.substr(base.prefix.size() + 1));
    }
    return std::nullopt;
}

/// Without a list of the contents, only what is newer than the proof or plainly missing shows.
std::string difference_by_time(const BuildRecord& record, const ProofState& state,
                               const BaseContents& now) {
    const auto& entry = record.entry;
    const auto is_there = [&](const std::string& name) {
        return now.contains(name) || now.contains(name + ".py");
    };
    if (!entry.directory && !entry.imports.empty() && entry.base.modules.empty() &&
        std::ranges::none_of(entry.imports, is_there))
        return "gone: " + in_words(entry.imports);
    const auto since = state.time ? state.time : modified_at(record.directory / "build.json");
    return since ? parts_newer_than(entry.base, *since) : "";
}

}  // namespace

void list_fields(JsonFields& field, ProofState& state) {
    field("time", state.time);
    field("failures", state.failures);
    field("kinds", state.kinds);
    field("base", state.base);
    field.if_set("base_to_prove", state.base_to_prove);
}

ProofState ProofState::of(const BuildRecord& record) {
    try {
        if (fs::exists(record.directory / proof_state_name))
            return read_record<ProofState>(record.directory / proof_state_name);
    } catch (const Error& error) {
        report_warning(error.what() + std::string(". `tfhpc prove` writes it anew"));
    }
    ProofState state;
    for (const auto& proof : record.proofs) {
        if (proof.passed_on)
            state.time = std::max(state.time, modified_at(record.output(proof.name, ".result")));
    }
    return state;
}

void ProofState::save(const BuildRecord& record) const {
    write_record(record.directory / proof_state_name, *this);
}

void ProofState::note_kind(const Node& kind, const Strings& nodes) {
    if (nodes.empty()) return;
    const std::set moved(nodes.begin(), nodes.end());
    auto members = nodes;
    for (auto& known : kinds) {
        auto names = filtered(expand_hostlist(known.name),
                              [&](const std::string& name) { return !moved.contains(name); });
        known.name = kind.name;
        if (Json(known) == Json(kind)) append(members, std::exchange(names, {}));
        known.name = compress_hostlist(names);
    }
    kinds.emplace_back(kind).name = compress_hostlist(members);
    std::erase_if(kinds, [](const Node& known) { return known.name.empty(); });
    std::ranges::sort(kinds, {}, &Node::name);
}

std::optional<BuildRecord> record_of(const Site& site, const PublishedBuild& build) {
    auto attempts = load_attempts(attempts_directory(site.layout, build.name));
    Catalog alone;
    alone.builds = {build};
    auto* const served = served_attempt(attempts, alone);
    return served != nullptr ? std::optional(std::move(*served)) : std::nullopt;
}

std::optional<std::int64_t> last_proof(const Site& site, const PublishedBuild& build) {
    const auto record = record_of(site, build);
    return record ? ProofState::of(*record).time : std::nullopt;
}

PublishedBuild accept_proofs(const Site& site, BuildRecord& record) {
    auto state = ProofState::of(record);
    if (!site.layout.owns(record.entry.base.prefix))
        record.entry.packages_mtime = modified_at(record.entry.base.site_packages);
    auto build = record.entry;
    const auto catalog = site.catalog();
    const auto* served = catalog.find(build.name);
    const auto earlier = served != nullptr && served->has_the_files_of(build)
                             ? record_of(site, *served)
                             : std::nullopt;
    // What failed on a base that has since changed says nothing of the new files.
    if (earlier && !(state.base_to_prove && change_in_base(*earlier, *state.base_to_prove))) {
        build.withdrawn_from = served->withdrawn_from;
        state.failures = ProofState::of(*earlier).failures;
    }
    for (const auto& proof : record.proofs) {
        const std::set passed(proof.nodes.begin(), proof.nodes.end());
        state.failures.erase(*proof.passed_on);
        std::erase_if(build.withdrawn_from, [&](const std::string& node) {
            return passed.contains(node) && !state.failures.contains(node);
        });
        state.time = std::time(nullptr);
    }
    std::erase_if(state.failures,
                  [&](const auto& one) { return !contains(build.withdrawn_from, one.first); });

    Kinds kinds;
    std::map<const Node*, Strings> members;
    const std::set withdrawn(build.withdrawn_from.begin(), build.withdrawn_from.end());
    for (const auto& node : site.nodes()) {
        if (!node.features.empty() && !withdrawn.contains(node.name))
            members[kinds.of(node)].push_back(node.name);
    }
    for (const auto& [kind, nodes] : members) state.note_kind(*kind, nodes);
    if (state.base_to_prove) state.base = std::exchange(state.base_to_prove, std::nullopt);
    state.save(record);
    warn_if_withdrawn(site, build);
    return build;
}

void warn_if_withdrawn(const Site& site, const PublishedBuild& build) {
    if (build.withdrawn_from.empty()) return;
    const auto module = build.name.module();
    report_warning(module + " stays withdrawn from " + compress_hostlist(build.withdrawn_from) +
                   " until `" + site.command({"prove", module}) + "` passes there");
}

std::optional<std::string> change_in_base(const BuildRecord& record, const BaseContents& now) {
    const auto& base = record.entry.base;
    if (auto why = why_base_is_unusable(base)) return why;
    const auto state = ProofState::of(record);
    const auto difference =
        state.base ? difference_between(*state.base, now) : difference_by_time(record, state, now);
    if (difference.empty()) return std::nullopt;
    return "the environment " + base.prefix + " has changed since " +
           (state.time ? "its proof (" : "it was published (") + difference + ')';
}

std::optional<std::string> change_in_base(const Site& site, const PublishedBuild& build) {
    if (site.layout.owns(build.base.prefix)) return std::nullopt;
    const auto record = record_of(site, build);
    if (!record) return why_base_is_unusable(build.base);
    static std::map<std::string, BaseContents> known;  // many wheels may share a base
    const auto [contents, is_new] = known.try_emplace(build.base.site_packages);
    if (is_new) contents->second = contents_of(build.base);
    return change_in_base(*record, contents->second);
}

std::optional<std::string> why_withdrawn(const Site& site, const PublishedBuild& build) {
    if (build.withdrawn_from.empty()) return std::nullopt;
    const auto record = record_of(site, build);
    if (!record) return "its proof failed";
    for (const auto& [node, failure] : ProofState::of(*record).failures) {
        if (contains(build.withdrawn_from, node)) return "its proof " + failure;
    }
    return record->has_failed_a_proof() ? record->detail : "its proof failed";
}

}  // namespace tfhpc
