// A table with `install`.
#include <set>

#include "apply/supply.hpp"
#include "model/choice.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/install.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

class InstallSupply final : public Supply {
public:
    InstallSupply(ApplyRun& run, const ServeTable& own)
        : Supply(run, own),
          request_(InstallRequest::read(table.install, Packages(run.site.resources))) {}

    void look() override {
        recall();
        for (const auto& one : run_.lock.installs) {
            if (one.has_version_for(request_) && (!locked_ || nearness(one) > nearness(*locked_)))
                locked_ = one;
        }
        if (locked_) module = locked_->module;
        if (!table.groups.empty() && groups_here().empty()) {
            builds.clear();
            return;
        }
        compare_with_stamps();
        is_stale = is_stale || !is_locked() || run_.options.updates;
    }

    void choose() override {
        const auto& site = run_.site;
        if (!locked_ || run_.options.updates) {
            plan_ = plan_package(site, request_, run_.nodes, groups_here());
            module = plan_->module();
            return;
        }
        auto exact = request_;
        exact.version = locked_->version();
        exact.is_exact = true;
        std::vector<Solution> solutions;
        if (locked_->has_packages_for(request_)) {
            exact.python = locked_->python;
            const auto channel = channel_url(site);
            for (const auto& one : locked_->environments) {
                const auto* own = one.find(*request_.package.conda_name);
                if (own == nullptr || own->version != exact.version ||
                    one.find("python") == nullptr) {
                    throw Error("an environment in site.lock lacks its Python or " + module,
                                "Take the file from git again, or choose anew with `tfhpc apply "
                                "--update`.");
                }
                solutions.push_back(in_channel(one, channel));
            }
        }
        plan_ = is_locked() ? plan_locked_package(site, exact, run_.nodes, groups_here(), solutions)
                            : plan_package(site, exact, run_.nodes, groups_here(), solutions);
    }

    void start() override {
        const auto& site = run_.site;
        const auto names = [&] {
            return mapped(installation_.builds, [](auto& one) { return one.entry.name.module(); });
        };
        installation_ = preview_install(site, *plan_);
        claim(names());
        if (run_.options.is_dry_run) return foresee_all();
        installation_ = start_install(site, *run_.inventory, *plan_, table.publishing);
        attempts = installation_.attempts;
        builds = names();  // the code may need a higher level than its packages declare
        append(run_.claimed, builds);
        delete_unused_environments(site);
    }

    void conclude() override {
        if (installation_.builds.empty() && !installation_.warnings.empty())
            throw Error(installation_.warnings[0]);
        for (const auto& warning : installation_.warnings) report_warning(warning);
        for (const auto& [group, nodes, reasons, command] : installation_.only_on_cpu) {
            report_warning("group " + group + " gets " + module +
                           " for the CPU alone: " + join(reasons, "; "));
        }
        for (const auto& shortfall : installation_.unserved) {
            // Another table may have given them a build since.
            const auto left = names_of(filtered(run_.nodes, [&](const Node& node) {
                return contains(shortfall.nodes, node.name) &&
                       tfhpc::choose(run_.catalog, module, node).build == nullptr;
            }));
            if (left.empty()) continue;
            fail(Error("group " + shortfall.group + " (" + compress_hostlist(left) + ") gets no " +
                           module + ": " + join(shortfall.reasons, "; "),
                       "Add a table that compiles or imports a build for it, or list the other "
                       "groups in this table's `groups`."));
        }
    }

    void lock(SiteLock& next) override {
        // Packages of which nothing has come are not kept, so that the next run chooses again.
        const bool is_worth_keeping =
            run_.options.is_dry_run
                ? !installation_.builds.empty()
                : std::ranges::any_of(attempts, [](const Attempt& one) {
                      return one.record.is_active() || one.record.has_succeeded();
                  });
        if (is_worth_keeping) {
            LockedInstall now{asked_by(request_), request_.with, table.groups, module,
                              plan_->python};
            if (locked_ && locked_->module == module && locked_->with == now.with &&
                locked_->python == now.python)
                now.environments = locked_->environments;
            now.add(mapped(installation_.builds, &InstalledBuild::solution));
            locked_ = now;
        }
        if (locked_) next.installs.push_back(*locked_);
    }

    void stamp() override {
        if (!has_failed) Supply::stamp();
    }

    [[nodiscard]] bool speaks_for(const BuildName& name) const override {
        if (!module.empty()) return Supply::speaks_for(name);
        const auto version = name.version.substr(0, name.version.find('-'));
        return request_.takes(version) &&
               name.version_module() == request_.package.name + '/' + version + request_.suffix;
    }

private:
    [[nodiscard]] std::tuple<bool, bool, bool> nearness(const LockedInstall& one) const {
        return {one.asked == asked_by(request_), one.groups == table.groups,
                one.has_packages_for(request_)};
    }

    /// Whether the lock answers this very table.
    [[nodiscard]] bool is_locked() const {
        return locked_ && locked_->has_packages_for(request_) && locked_->groups == table.groups;
    }

    [[nodiscard]] std::string inputs(const std::string& /*build*/) const override {
        std::set<std::string> parts(builds.begin(), builds.end());
        if (!locked_) return "";
        for (const auto& one : locked_->environments) parts.insert(one.checksum());
        for (const auto& node : run_.nodes) {
            const auto group = run_.site.policy.group_of(node);
            parts.insert(join(Strings{group ? group->name() : "", node.gpu_driver.value_or(""),
                                      node.glibc.value_or(Version()).text()},
                              " "));
        }
        for (const auto* other : run_.catalog.builds_of(module)) {
            if (other->origin != Origin::installed) parts.insert("beside " + other->name.module());
        }
        return checksum_of_texts({parts.begin(), parts.end()});
    }

    void foresee_all() {
        for (const auto& build : installation_.builds) {
            const auto* served = run_.catalog.find(build.entry.name);
            if (served != nullptr && served->has_the_files_of(build.entry) &&
                is_installed(served->base.prefix))
                continue;
            const bool is_in_lock =
                locked_ && contains(mapped(locked_->environments, &Solution::checksum),
                                    build.solution.checksum());
            foresee(build.entry, "for " + in_words(build.groups) + ", with " +
                                     counted(build.solution.packages.size(), "package") +
                                     (is_in_lock ? " from site.lock" : " from the channel"));
        }
    }

    InstallRequest request_;
    std::optional<LockedInstall> locked_;
    std::optional<InstallPlan> plan_;
    Installation installation_;
};

}  // namespace

std::unique_ptr<Supply> install_supply(ApplyRun& run, const ServeTable& table) {
    return std::make_unique<InstallSupply>(run, table);
}

}  // namespace tfhpc
