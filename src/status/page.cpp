#include "status/page.hpp"

#include "pipeline/proof_state.hpp"
#include "render/modulefiles.hpp"
#include "render/template.hpp"
#include "site/module_facts.hpp"
#include "site/packages.hpp"
#include "status/site_status.hpp"
#include "support/dates.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

/// Free text, with "…" for each word that has a path from the root or a home, or a login in it.
std::string without_paths(const std::string& text) {
    auto all = words(text);
    for (auto& word : all) {
        const auto slash = word.find('/');
        if (slash == std::string::npos) continue;
        const bool is_like_a_module = slash > 0 && slash == word.rfind('/') &&
                                      is_plain_name(word.substr(slash - 1, 1)) &&
                                      word.find_first_of("~@") == std::string::npos;
        if (!is_like_a_module) word = "…";
    }
    return join(all, " ");
}

std::string with_commas(std::size_t number) {
    auto text = std::to_string(number);
    for (auto end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
    return text;
}

std::string nodes_text(std::size_t count) {
    return with_commas(count) + (count == 1 ? " node" : " nodes");
}

std::vector<TemplateData> text_items(const Strings& texts) {
    return mapped(texts, [](auto& text) { return TemplateData{.texts = {{"text", text}}}; });
}

void add_gpu_names(const Node& node, Strings& names) {
    for (const auto& gpu : node.gpus.value_or(std::vector<Gpu>{})) add_once(names, gpu.name);
}

struct PageVersion {
    BuildName name;
    ModuleFacts facts;
    TemplateData summary{};  ///< what both its card and its rows show
};

class Page {
public:
    explicit Page(const Site& site)
        : site_(site),
          catalog_(site.catalog()),
          packages_(site.resources),
          cluster_(site.cluster_if_reachable()),
          describer_(site.layout, catalog_, public_nodes()) {
        for (const auto& [module, own] : split_by_version(catalog_)) {
            if (own.is_released(module)) add_version(module, own.builds[0].name);
        }
        // The newest first, since that is what most readers look for.
        std::ranges::sort(versions_, [](const PageVersion& a, const PageVersion& b) {
            return a.name.package != b.name.package ? a.name.package < b.name.package
                                                    : natural_less(b.name.version, a.name.version);
        });
    }

    TemplateData data() const {
        TemplateData page{.texts = {{"date", today()}}};
        Strings titles;
        for (const auto& version : versions_) {
            add_once(titles, version.summary.texts.at("title"));
            page.lists["versions"].push_back(card(version));
            if (version.summary.flags.at("is_default"))
                page.lists["defaults"].push_back(page.lists["versions"].back());
        }
        const bool has_name = cluster_ && !cluster_->name.empty();
        page.texts["heading"] =
            (titles.empty() || titles.size() > 3 ? "Software" : in_words(titles)) + " on " +
            (has_name ? cluster_->name : "this cluster");
        page.flags["has_versions"] = !versions_.empty();
        if (versions_.empty()) return page;

        std::size_t nodes = 0;
        for (const auto& kind : describer_.kinds()) nodes += kind.names.size();
        page.texts["counts"] =
            counted(versions_.size(), "version") + (nodes > 0 ? " on " + nodes_text(nodes) : "");
        const auto names = partition_names();
        for (const auto& name : names) page.lists["partitions"].push_back(partition(name, names));
        page.flags["has_partitions"] = !names.empty();
        // On a large site the closed partitions are the page's index.
        constexpr std::size_t most_open_rows = 24;
        page.flags["is_open"] =
            names.size() == 1 || names.size() * versions_.size() <= most_open_rows;
        return page;
    }

private:
    /// The surveyed nodes that users can reach, with today's partitions but for hidden ones.
    std::vector<Node> public_nodes() {
        auto nodes = site_.nodes();
        if (!cluster_) return nodes;
        Strings hidden;
        for (const auto& one : cluster_->partitions) {
            if (one.is_hidden) hidden.push_back(one.name);
        }
        const auto shown = [&](const Strings& names) {
            return filtered(names, [&](auto& name) { return !contains(hidden, name); });
        };
        auto unseen = cluster_->by_name();
        for (auto& node : nodes) {
            if (const auto known = unseen.extract(node.name)) {
                node.partitions = known.mapped()->partitions;
            } else if (node.from_slurm) {
                node.partitions.clear();
            }
            node.partitions = shown(node.partitions);
        }
        for (const auto& [name, node] : unseen) {
            for (const auto& one : shown(node->partitions)) unsurveyed_[one].push_back(name);
        }
        std::erase_if(nodes, [](const Node& node) { return node.partitions.empty(); });
        return nodes;
    }

    [[nodiscard]] Strings partition_names() const {
        Strings names;
        for (const auto& entry : versions_[0].facts.partitions) names.push_back(entry.first);
        for (const auto& entry : unsurveyed_) add_once(names, entry.first);
        std::ranges::sort(names, [](const std::string& a, const std::string& b) {
            return a.empty() != b.empty() ? b.empty() : natural_less(a, b);
        });
        return names;
    }

    void add_version(const std::string& module, const BuildName& name) {
        auto& version = versions_.emplace_back(PageVersion{name, describer_.describe(module)});
        auto& data = version.summary;
        const auto* usual = catalog_.default_of(name.package);
        const auto end = catalog_.end_of(module);
        data.texts = {{"module", module},
                      {"load", "module load " + shell_word(module)},
                      {"title", packages_.about(*catalog_.find(name)).title},
                      {"version", name.version},
                      {"python", join(version.facts.pythons, " or ")}};
        data.flags["is_default"] = usual != nullptr && usual->module() == module;
        data.set_if("end", end ? end_in_words(*end) : "");
        for (auto& [partition, reach] : version.facts.partitions) {
            if (unsurveyed_.contains(partition)) reach.nodes += unsurveyed_[partition].size();
        }
    }

    [[nodiscard]] Strings other_names(const PageVersion& version) const {
        const auto& package = version.name.package;
        Strings names;
        for (const auto& series : catalog_.series) {
            if (series.module() != version.name.version_module()) continue;
            names.push_back(series.alias());
            if (series.is_default && site_.config.modules.is_default.value_or(
                                         !other_modules(site_, catalog_).contains(package)))
                names.push_back(package);
        }
        return names;
    }

    [[nodiscard]] TemplateData card(const PageVersion& version) const {
        const auto module = version.name.version_module();
        const auto builds = catalog_.builds_of(module);
        const auto& facts = version.facts;
        auto data = version.summary;
        data.set_if("description", builds[0]->origin == Origin::imported
                                       ? ""
                                       : without_paths(builds[0]->description));
        data.set_if("gpus", facts.gpus);
        data.set_if("where", facts.where(5));
        data.set_if("other_names", join(other_names(version), ", "));
        data.set_if("notice", catalog_.notice_for(module).value_or(""));
        data.flags["has_changed"] = std::ranges::any_of(
            builds, [&](const auto* one) { return change_in_base(site_, *one).has_value(); });
        data.set_if("package_count",
                    facts.packages.empty() ? "" : counted(facts.packages.size(), "package"));
        for (const auto& [name, number] : facts.packages)
            data.lists["packages"].push_back({.texts = {{"name", name}, {"number", number}}});
        return data;
    }

    /// Adds a version's row to a partition, or a line that says why it has none.
    void add_row(const PageVersion& version, const std::string& name, TemplateData& to) const {
        Strings gpus;
        std::map<std::string, Strings> gaps;
        for (std::size_t i = 0; i < version.facts.offers.size(); ++i) {
            const auto& kind = describer_.kinds()[i];
            const auto& offer = version.facts.offers[i];
            if (!kind.partitions.contains(name)) continue;
            if (!offer.is_sure)
                append(gaps[without_paths(brief_reason(offer))], kind.partitions.at(name));
            if (offer.is_sure && offer.uses_gpus) add_gpu_names(kind.sample, gpus);
        }
        Strings reasons;
        for (const auto& [why, nodes] : gaps) {
            reasons.push_back(short_hostlist(nodes, 32) + (nodes.size() == 1 ? " " : ": each ") +
                              why);
        }
        const auto [nodes, running] = version.facts.partitions.at(name);
        auto row = version.summary;
        row.lists["reasons"] = text_items(reasons);
        row.flags["has_reasons"] = !reasons.empty();
        row.flags["is_whole"] = running == nodes;
        row.texts["reach"] = running != nodes ? with_commas(running) + " of " + nodes_text(nodes)
                             : nodes == 1     ? "its one node"
                                              : "all " + nodes_text(nodes);
        row.set_if("uses", join(gpus, ", "));
        to.lists[running > 0 ? "rows" : "absent"].push_back(row);
    }

    [[nodiscard]] TemplateData partition(const std::string& name, const Strings& all) const {
        const auto unsurveyed = unsurveyed_.contains(name) ? unsurveyed_.at(name) : Strings{};
        std::size_t surveyed = 0;
        Strings gpus;
        for (const auto& kind : describer_.kinds()) {
            if (!kind.partitions.contains(name)) continue;
            surveyed += kind.partitions.at(name).size();
            add_gpu_names(kind.sample, gpus);
        }
        const std::string unnamed = all.size() == 1 ? "All nodes" : "In no partition";
        TemplateData data{.texts = {{"partition", name.empty() ? unnamed : name},
                                    {"nodes", nodes_text(surveyed + unsurveyed.size())}}};
        data.set_if("models", join(gpus, ", "));
        data.set_if("unsurveyed", unsurveyed.empty() ? "" : short_hostlist(unsurveyed));
        for (const auto& version : versions_) {
            if (surveyed > 0) add_row(version, name, data);
        }
        const auto offered = data.lists["rows"].size();
        data.texts["offered"] = surveyed == 0  ? "not surveyed"
                                : offered == 0 ? "no version"
                                               : counted(offered, "version");
        const auto in_part = std::ranges::count_if(
            data.lists["rows"], [](auto& row) { return !row.flags.at("is_whole"); });
        data.set_if("in_part", in_part == 0 ? "" : std::to_string(in_part));
        data.flags["has_rows"] = offered > 0;
        const auto absent = data.lists["absent"].size();
        data.set_if("absent_count", absent == 0 ? "" : counted(absent, "version"));
        return data;
    }

    const Site& site_;
    Catalog catalog_;
    Packages packages_;
    std::optional<Cluster> cluster_;
    std::map<std::string, Strings> unsurveyed_;  ///< by partition, the nodes that only Slurm knows
    ModuleDescriber describer_;
    std::vector<PageVersion> versions_;
};

}  // namespace

std::string status_page(const Site& site) {
    return render_template(site.resources.template_file("site-config", "status.html.mustache"),
                           Language::html, Page(site).data());
}

}  // namespace tfhpc
