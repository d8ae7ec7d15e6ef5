#include "apply/apply.hpp"

#include "apply/stages.hpp"
#include "pipeline/waiting.hpp"
#include "support/console.hpp"
#include "support/interrupt.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

class Applier {
public:
    Applier(const Site& site, const ApplyOptions& options)
        : site_(site),
          declared_(declaration_text()),
          run_(site, options),
          before_(run_.catalog),
          supplies_(look_at_declaration(run_)) {}

    ApplyOutcome apply() {
        if (run_.options.prunes && supplies_.empty()) {
            throw InputError(
                site_.layout.config_file().string() +
                    " has no [[serve]] table, so --prune would remove everything",
                "`" + site_.command({"apply", "--adopt"}) +
                    "` declares what is served. `tfhpc remove MODULE` removes a version.");
        }
        refuse_contradictions(supplies_);
        remove_due_builds(run_);
        if (!run_.outcome.changes.empty()) look_again();
        if (!stale().empty() && !run_.options.is_dry_run) find_nodes();
        const auto to_make = stale();
        for (auto* supply : to_make) supply->attempt([&] { supply->choose(); });
        refuse_contradictions(supplies_);

        for (const auto& supply : supplies_) {
            const auto& table = supply->table;
            if (!table.groups.empty() && supply->builds.empty() && !supply->is_stale &&
                !supply->has_failed && !table.has_ended())
                report_progress(
                    table.failure("passed over, since this cluster has none of its groups", "")
                        .what());
            supply->attempt([&] { restore_builds(run_, *supply); });
            if (!supply->is_stale && !table.has_ended()) append(run_.claimed, supply->builds);
        }
        // What needs no new build, such as a roll-back, does not wait for a compile.
        if (!to_make.empty()) move_names(run_, supplies_, before_);
        make(to_make);
        if (declaration_text() != declared_) {
            throw Error("site.toml has changed while the builds were made, so no name was moved",
                        "Run `" + site_.command({"apply"}) + "` again.");
        }
        write_lock(run_, supplies_);
        if (!run_.options.is_dry_run) {
            for (auto* supply : to_make) {
                if (!supply->is_stale) supply->stamp();
            }
            if (!to_make.empty()) save_stamps(site_.layout, run_.stamps);
        }
        if (InterruptGuard::received() != 0) return run_.outcome;
        move_names(run_, supplies_, before_);
        hide_versions(run_, supplies_);
        remove_what_goes(run_, supplies_);
        return run_.outcome;
    }

private:
    [[nodiscard]] std::optional<std::string> declaration_text() const {
        return read_start(site_.layout.config_file(), mebibyte);
    }

    /// Recipes come last, since they take the Python of their version's other builds.
    [[nodiscard]] std::vector<Supply*> stale() const {
        std::vector<Supply*> found;
        for (const bool recipes : {false, true}) {
            for (const auto& one : supplies_) {
                if (one->is_stale && !one->has_failed &&
                    (one->table.way == Origin::compiled) == recipes)
                    found.push_back(one.get());
            }
        }
        return found;
    }

    /// Without Slurm this surveys this machine, which may add a group to all tables.
    void find_nodes() {
        try {
            run_.inventory = take_inventory(site_);
        } catch (const SchedulerUnreachable& error) {
            for (auto* supply : stale()) supply->fail(error);
            return;
        }
        if (run_.inventory->scheduler != SchedulerKind::local) return;
        run_.nodes = run_.inventory->surveyed;
        look_again();
    }

    void look_again() {
        run_.outcome.failures.clear();
        supplies_ = look_at_declaration(run_);
    }

    /// Takes steps of the attempts of these tables.
    void follow(const std::vector<Supply*>& supplies, bool waits) {
        std::vector<BuildRecord> records;
        for (const auto* supply : supplies)
            append(records, mapped(supply->attempts, &Attempt::record));
        follow_builds(site_, records, waits);
        auto next = records.begin();
        for (auto* supply : supplies) {
            for (auto& attempt : supply->attempts) attempt.record = *next++;
        }
        run_.catalog = site_.catalog();
    }

    void make(const std::vector<Supply*>& supplies) {
        const bool is_real = !run_.options.is_dry_run;
        for (auto* supply : supplies) {
            if (InterruptGuard::received() != 0) break;
            supply->is_stale = false;
            // Its base may be that of its version's other builds, once those are published.
            const auto siblings = filtered(supplies, [&](const Supply* other) {
                return other->module == supply->module && !other->attempts.empty();
            });
            const bool has_own_base =
                supply->table.way == Origin::installed || supply->table.imported.base;
            supply->attempt([&] {
                if (!siblings.empty() && !has_own_base) follow(siblings, true);
                supply->start();
                if (is_real) follow({supply}, false);
            });
        }
        if (is_real && !supplies.empty()) follow(supplies, !run_.options.no_wait);
        for (auto* supply : supplies) note_attempts(*supply);
        for (auto* supply : supplies) {
            const auto& others = run_.outcome.under_way;
            const bool may_gain = std::ranges::any_of(others, [&](const BuildRecord& one) {
                return one.entry.name.version_module() == supply->module &&
                       one.entry.origin != supply->table.way;
            });
            // Until another table's build has ended, it is not known which nodes are left out.
            if (may_gain) supply->is_stale = true;
            if (!may_gain) supply->attempt([&] { supply->conclude(); });
        }
    }

    void note_attempts(Supply& supply) {
        auto& outcome = run_.outcome;
        for (const auto& [record, is_new] : supply.attempts) {
            if (record.is_active()) outcome.under_way.push_back(record);
            const auto* served = before_.find(record.entry.name);
            const bool was_served = served != nullptr && served->has_the_files_of(record.entry);
            if (!record.is_active() && !record.has_succeeded()) {
                supply.has_failed = true;
                outcome.failures.push_back(
                    {supply.module,
                     supply.table.failure(record.module() + ": " + record.detail, ""), record});
            } else if (is_new || (record.has_succeeded() && !was_served)) {
                outcome.changes.push_back(
                    {action_for(supply.table.way), record.module(),
                     record.detail + (supply.table.publishing.hidden ? "; hidden" : "")});
            }
        }
    }

    const Site& site_;
    std::optional<std::string> declared_;
    ApplyRun run_;
    Catalog before_;
    Supplies supplies_;
};

}  // namespace

ApplyOutcome apply_declaration(const Site& site, const ApplyOptions& options) {
    return Applier(site, options).apply();
}

}  // namespace tfhpc
