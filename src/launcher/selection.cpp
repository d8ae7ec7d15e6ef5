#include "launcher/selection.hpp"

#include <algorithm>

#include "launcher/this_node.hpp"
#include "model/gpus.hpp"
#include "model/index_file.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

Catalog read_index(const SiteLayout& site, Strings& warnings) {
    if (auto index = load_index(site, warnings)) return std::move(*index);
    throw Error("nothing is published in " + site.root.string(),
                "Check that this is the site directory, and that this node mounts it.");
}

class Selector {
public:
    explicit Selector(const Environment& environment)
        : environment_(environment),
          node_(this_node(environment)),
          holds_a_gpu_(holds_a_gpu(environment)),
          allows_cpu_(allows_cpu(environment)) {}

    void add(const std::string& name, const SiteLayout& site) {
        if (!indexes_.contains(site.root))
            indexes_.emplace(site.root, read_index(site, result_.warnings));
        const auto& index = indexes_.at(site.root);
        look_closer(index, name, site);
        const auto catalog = Catalog(index).as_loaded(name, node_);
        const auto module = catalog.resolve(name);
        const auto builds = catalog.builds_of(module);
        // One Python runs, with one version of each package; the latest module decides which.
        for (const auto& earlier : result_.chosen) {
            if (earlier.build.name.package == builds[0]->name.package ||
                earlier.build.base.prefix != builds[0]->base.prefix)
                return;
        }
        if (!result_.policy) result_.policy = catalog.threads;

        auto without_gpus = node_;
        without_gpus.gpus.emplace();
        const auto* best = catalog.choose(module, node_);
        const bool uses_gpus =
            best != nullptr && best->name.is_for_gpus() && !node_.capabilities().empty();
        if (best == nullptr) best = catalog.choose(module, without_gpus);
        auto& selection = result_.chosen.emplace_back(
            Selection{site, module, best != nullptr ? *best : *builds.back()});
        if (best == nullptr) selection.refusal = catalog.refusal(module, node_);
        some_use_gpus_ = some_use_gpus_ || uses_gpus;
        if (best != nullptr && !uses_gpus)
            on_cpu_.push_back({result_.chosen.size() - 1, has_gpu_builds(builds),
                               why_not_on_gpu(catalog, module)});
    }

    Selections finish() {
        for (const auto& [at, has_gpu_builds, why] : on_cpu_) {
            // An op for the CPU alone takes nothing from a TensorFlow that has the GPU.
            if (allows_cpu_ || (!has_gpu_builds && some_use_gpus_)) continue;
            if (holds_a_gpu_) {
                result_.chosen[at].refusal =
                    Error(std::string("this job holds a GPU, and ") + why.what(),
                          why.hint() + "To go on with the CPU, set " + allow_cpu_variable + "=1.");
            } else if (!node_.gpus->empty()) {
                result_.warnings.push_back(std::string(why.what()) + ", so the CPU is used");
            }
        }
        return result_;
    }

private:
    struct OnCpu {
        std::size_t at;
        bool has_gpu_builds;
        Error why;
    };

    static bool has_gpu_builds(const std::vector<const PublishedBuild*>& builds) {
        return std::any_of(builds.begin(), builds.end(),
                           [](const auto* build) { return build->name.is_for_gpus(); });
    }

    /// Asking the driver and reading libstdc++ take time, so they wait until a choice turns on
    /// them.
    void look_closer(const Catalog& catalog, const std::string& name, const SiteLayout& site) {
        auto builds = catalog.builds_of(name);
        for (const auto& retired : catalog.retired) {
            if (contains(retired.build.name.modules(), name)) builds.push_back(&retired.build);
        }
        if (!has_asked_driver_ && (holds_a_gpu_ || has_gpu_builds(builds))) {
            add_visible_gpus(environment_, site.runtime_helpers() / "tfhpc-nvml", node_);
            has_asked_driver_ = true;
        }
        if (!node_.glibcxx && std::any_of(builds.begin(), builds.end(), [](const auto* build) {
                return build->needs.system_glibcxx.has_value();
            })) {
            node_.glibcxx = system_libstdcxx("GLIBCXX_");
        }
    }

    [[nodiscard]] Error why_not_on_gpu(const Catalog& catalog, const std::string& module) const {
        if (node_.capabilities().empty()) {
            return Error("the driver on " + node_.name + " shows none" +
                         (node_.warnings.empty() ? "" : " (" + node_.warnings[0] + ")"));
        }
        const auto builds = catalog.builds_of(module);
        auto cause =
            module + " has no build for " + describe_gpus(*node_.gpus) + " on " + node_.name;
        const auto tried = std::find_if(builds.rbegin(), builds.rend(), [](const auto* build) {
            return build->name.is_for_gpus();
        });
        if (tried != builds.rend())
            cause += ": for " + (*tried)->name.target + ", it " +
                     join(fit((*tried)->needs, node_).reasons, ", and ");
        for (const auto& other : catalog.builds) {
            if (other.name.package == builds[0]->name.package && other.name.is_for_gpus() &&
                may_run(other.needs, node_)) {
                return Error(cause, "Load " + other.name.version_module() + ", which has one. ");
            }
        }
        return Error(cause);
    }

    const Environment& environment_;
    Node node_;
    bool holds_a_gpu_;
    bool allows_cpu_;
    bool has_asked_driver_ = false;
    bool some_use_gpus_ = false;
    std::map<fs::path, Catalog> indexes_;
    std::vector<OnCpu> on_cpu_;
    Selections result_;
};

}  // namespace

void prepend(Environment& environment, const std::string& name, const std::string& entry) {
    auto entries = split(environment.get(name).value_or(""), ':');
    std::erase(entries, entry);
    entries.insert(entries.begin(), entry);
    environment.set(name, join(entries, ":"));
}

void load_module(const SiteLayout& site, const std::string& name, Environment& environment) {
    Strings told_later;
    const auto catalog = read_index(site, told_later);
    const auto module = catalog.resolve(name);
    const auto& base = catalog.builds_of(module).front()->base;
    for (const auto& [variable, entries] : base.search_paths)
        prepend(environment, variable, entries);
    prepend(environment, "PATH", fs::path(base.python).parent_path());
    prepend(environment, "PATH", site.runtime_programs());
    prepend(environment, "PYTHONPATH", site.hook_for(base.abi));
    prepend(environment, loaded_modules_variable, module + '@' + site.root.string());
}

Selections select_builds(const Environment& environment) {
    const auto entries = split(environment.get(loaded_modules_variable).value_or(""), ':');
    if (entries.empty()) return {};
    Selector selector(environment);
    for (const auto& entry : entries) {
        if (const auto at = entry.find('@'); at != std::string::npos)
            selector.add(entry.substr(0, at), {entry.substr(at + 1)});
    }
    return selector.finish();
}

}  // namespace tfhpc
