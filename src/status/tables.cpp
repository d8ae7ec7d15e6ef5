#include "status/tables.hpp"

#include "pipeline/progress.hpp"
#include "pipeline/proof_state.hpp"
#include "pipeline/retry.hpp"
#include "render/modulefiles.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"
#include "support/units.hpp"

namespace tfhpc {
namespace {

using Rows = std::vector<Strings>;

std::string stage_cell(const SiteStatus& status, const VersionStatus& version) {
    Strings stages;
    if (version.builds.empty()) {
        for (const auto& record : status.records) {
            if (record.entry.name.version_module() != version.module || record.is_rehearsal() ||
                status.is_gone(record))
                continue;
            const auto progress = progress_of(record);
            add_once(stages,
                     name_of(record.state) + (progress ? " [" + progress->counts + ']' : ""));
        }
        return join(stages, ", ");
    }
    if (version.is_hidden()) stages.emplace_back("hidden");
    if (version.ends_on) stages.push_back(end_in_words(*version.ends_on));
    return stages.empty() ? "released" : join(stages, ", ");
}

std::string names_cell(const VersionStatus& version) {
    if (!version.series) return "-";
    return *version.series + (version.is_default ? ", default" : "");
}

std::string disk_cell(const Site& site, const VersionStatus& version) {
    if (version.builds.empty()) return "-";
    const bool is_outside = std::ranges::none_of(version.builds, [&](const ServedBuild& build) {
        return build.entry.directory || site.layout.owns(build.entry.base.prefix);
    });
    if (is_outside) return "outside";
    const auto all = format_bytes(version.disk.bytes);
    const auto own = format_bytes(version.disk.own_bytes);
    return all == own ? all : all + " (" + own + " its own)";
}

std::string proof_cell(const VersionStatus& version) {
    if (version.builds.empty()) return "-";
    if (std::ranges::any_of(version.builds, [](auto& one) { return one.base_change.has_value(); }))
        return "changed since";
    std::set<std::string> failed;
    for (const auto& build : version.builds)
        failed.insert(build.entry.withdrawn_from.begin(), build.entry.withdrawn_from.end());
    if (!failed.empty()) return "failed on " + counted(failed.size(), "node");
    if (const auto time = version.last_proof()) return format_date(*time);
    return std::ranges::any_of(version.builds, [](auto& one) { return one.last_proof.has_value(); })
               ? "in part"
               : "never";
}

std::string use_cell(const VersionStatus& version) {
    const auto use = version.last_use();
    if (!use) return version.builds.empty() ? "-" : "never";
    return format_date(use->time) + " by " + use->user;
}

std::string versions_table(const Site& site, const SiteStatus& status) {
    if (status.versions.empty()) return "";
    Rows rows{{"VERSION", "STAGE", "SERIES", "FROM", "DISK", "PROVED", "USED"}};
    for (const auto& version : status.versions) {
        rows.push_back({version.module, stage_cell(status, version), names_cell(version),
                        join(version.origins, ","), disk_cell(site, version), proof_cell(version),
                        use_cell(version)});
    }
    for (auto& row : rows) row.resize(row.size() - (status.knows_uses ? 0 : 1));
    return format_table(rows);
}

/// "sse4", or "avx2 on 3, none on 1" where the group's nodes differ.
std::string share_cell(const std::vector<Share>& shares) {
    Named<std::size_t> counts;
    for (const auto& [offer, is_excluded, nodes] : shares) {
        auto word = offer.build + (offer.is_sure ? "" : "?");
        if (offer.build.empty()) word = is_excluded ? "excluded" : "none";
        auto same = std::ranges::find(counts, word, &Named<std::size_t>::value_type::first);
        if (same == counts.end()) same = counts.insert(same, {word, 0});
        same->second += nodes.size();
    }
    if (counts.size() == 1) return counts[0].first;
    Strings parts;
    for (const auto& [word, count] : counts) parts.push_back(word + " on " + std::to_string(count));
    return join(parts, ", ");
}

/// Sets columns beside the first, and starts another table where they would not fit a screen.
Strings side_by_side(const Rows& columns) {
    constexpr std::size_t widest = 120;
    const auto width_of = [](const Strings& column) {
        return std::ranges::max(mapped(column, [](auto& cell) { return cell.size(); })) + 2;
    };
    Strings tables;
    for (std::size_t next = 1; next < columns.size();) {
        auto rows = mapped(columns[0], [](const std::string& cell) { return Strings{cell}; });
        auto width = width_of(columns[0]);
        do {
            for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(columns[next][i]);
            width += width_of(columns[next++]);
        } while (next < columns.size() && width + width_of(columns[next]) <= widest);
        tables.push_back(format_table(rows));
    }
    return tables;
}

/// Without a surveyed node there are no groups, so each version's builds stand in their place.
Strings groups_tables(const SiteStatus& status) {
    if (status.catalog.builds.empty()) return {};
    Rows columns{{status.groups.empty() ? "VERSION" : "BUILD FOR GROUP"}};
    for (const auto& group : status.groups) columns.push_back({group});
    if (status.groups.empty()) columns.push_back({"BUILDS"});
    for (const auto& version : status.versions) {
        if (version.builds.empty()) continue;
        columns[0].push_back(version.module);
        for (std::size_t i = 0; i < version.shares.size(); ++i)
            columns[i + 1].push_back(share_cell(version.shares[i]));
        if (!status.groups.empty()) continue;
        columns[1].push_back(
            join(mapped(version.builds, [](auto& one) { return one.entry.name.variant(); }), ", "));
    }
    return side_by_side(columns);
}

/// Why some nodes get nothing, but for those that are to have nothing. Versions that the same nodes
/// lack for the same reason share a line.
void note_gaps(const SiteStatus& status, Rows& notes) {
    Strings lines;
    std::map<std::string, Strings> versions_with;
    for (const auto& version : status.versions) {
        std::map<std::pair<std::string, std::string>, Strings> gaps;
        for (const auto& shares : version.shares) {
            for (const auto& [offer, is_excluded, nodes] : shares) {
                if (offer.is_sure || is_excluded) continue;
                const auto* verdict = offer.build.empty() ? "none on " : "may not run on ";
                append(gaps[{verdict, brief_reason(offer)}], nodes);
            }
        }
        for (const auto& [gap, nodes] : gaps) {
            const auto line = gap.first + short_hostlist(nodes, 36) +
                              (nodes.size() == 1 ? ": it " : ": each ") + gap.second;
            add_once(lines, line);
            versions_with[line].push_back(version.module);
        }
    }
    for (const auto& line : lines) {
        const auto& versions = versions_with[line];
        const auto more = " and " + std::to_string(versions.size() - 1) + " more";
        notes.push_back({versions.size() < 3 ? in_words(versions) : versions[0] + more, line});
    }
}

void note_served(const Site& site, const VersionStatus& version, Rows& notes) {
    if (has_come(version.ends_on)) {
        notes.push_back({version.module, "its end date has come; `" +
                                             site.command({"remove", version.module}) +
                                             "` removes it"});
    }
    for (const auto& build : version.builds) {
        const auto module = build.entry.name.module();
        const auto note = [&](const std::string& text) { notes.push_back({module, text}); };
        const auto prove = "; `" + site.command({"prove", module}) + "` proves it again";
        const auto is_got = [&](const std::vector<Share>& shares) {
            return std::ranges::any_of(
                shares, [&](auto& one) { return one.offer.build == build.entry.name.variant(); });
        };
        if (build.base_change) note(*build.base_change + prove);
        if (!build.entry.withdrawn_from.empty()) {
            note("withdrawn from " + short_hostlist(build.entry.withdrawn_from) + ", since " +
                 why_withdrawn(site, build.entry).value_or("it failed a proof") + prove);
        } else if (!version.shares.empty() && std::ranges::none_of(version.shares, is_got)) {
            note("published, but no surveyed node gets it from " + version.module);
        }
        if (build.entry.ends_on && build.entry.ends_on != version.ends_on)
            note("ends " + *build.entry.ends_on);
    }
}

void note_attempt(const BuildRecord& build, const PublishedBuild* served, Rows& notes) {
    const auto note = [&](const std::string& text) { notes.push_back({build.module(), text}); };
    if (build.state != BuildState::published) {
        auto line = name_of(build.state) + (": " + build.detail);
        if (const auto progress = progress_of(build)) line += ": " + progress->text();
        if (served != nullptr && !served->has_the_files_of(build.entry))
            line += "; the earlier build is still served";
        note(line);
    }
    if (const auto shell = command_for_a_shell(build))
        note("for a shell in its environment: " + *shell);
    for (const auto& refusal : build.overridden) note("forced, though " + refusal);
}

/// Names that do not load what an admin would expect.
void note_names(const Site& site, const Catalog& catalog, Rows& notes) {
    for (const auto& series : catalog.series) {
        if (catalog.is_released(series.module())) continue;
        const auto other = catalog.successor_of({series.package, series.version, "", {}});
        if (!other || !(series.is_default ||
                        other->starts_with(series.package + '/' +
                                           series.name.substr(0, series.name.size() - 1))))
            continue;
        Strings promote{"promote", *other};
        if (series.is_default) promote.emplace_back("--default");
        notes.push_back({series.is_default ? series.package : series.alias(),
                         "loads nothing, since " + series.module() + " is no longer offered; `" +
                             site.command(promote) + "` moves it"});
    }
    if (site.config.modules.is_default.value_or(false)) return;
    for (const auto& [package, folder] : other_modules(site, catalog))
        notes.push_back({package, "the bare name is left to " + folder.string()});
}

std::string notes_table(const Site& site, const SiteStatus& status) {
    Rows notes;
    note_names(site, status.catalog, notes);
    note_gaps(status, notes);
    for (const auto& version : status.versions) note_served(site, version, notes);
    for (const auto& build : status.records) {
        if (!status.is_gone(build))
            note_attempt(build, status.catalog.find(build.entry.name), notes);
    }
    return format_table(notes);
}

std::string freed_cell(const Site& site, const Leftover& leftover) {
    if (leftover.freed == Leftover::Freed::with_build) return "with the build that is served";
    if (leftover.freed == Leftover::Freed::on_removal)
        return "by `" + site.command({"remove", leftover.name}) + '`';
    if (leftover.until > std::time(nullptr)) return "from " + format_date(*leftover.until);
    return "by `" + site.command({"modules"}) + "`, unless a job still needs it";
}

std::string leftovers_table(const Site& site, const DiskUse& disk) {
    Rows rows{{"LEFTOVER", "WHY", "DISK", "FREED"}};
    for (const auto& leftover : disk.leftovers) {
        // An attempt that has a record is among the notes, and its logs are not worth a row.
        if (leftover.freed != Leftover::Freed::after_grace && leftover.reason != "unfinished" &&
            leftover.bytes < static_cast<std::int64_t>(mebibyte))
            continue;
        rows.push_back({leftover.name, leftover.reason, format_bytes(leftover.bytes),
                        freed_cell(site, leftover)});
    }
    return rows.size() == 1 ? "" : format_table(rows);
}

}  // namespace

std::string status_tables(const Site& site, const SiteStatus& status) {
    Strings tables{versions_table(site, status)};
    append(tables, groups_tables(status));
    append(tables, {notes_table(site, status), leftovers_table(site, status.disk)});
    std::erase(tables, "");
    return join(tables, "\n");
}

}  // namespace tfhpc
