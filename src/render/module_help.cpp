#include "render/module_help.hpp"

#include "site/module_facts.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

/// A label, and the items in lines that fit a terminal.
std::string help_row(const std::string& label, const Strings& items) {
    constexpr std::size_t margin = 11;
    constexpr std::size_t width = 78;
    auto text = label + ':' + std::string(margin - label.size() - 2, ' ');
    auto column = margin;
    for (const auto& item : items) {
        if (&item != items.data()) text += ',';
        if (column > margin && column + item.size() > width) {
            text += '\n' + std::string(margin - 1, ' ');
            column = margin;
        }
        text += ' ' + one_line(item);
        column += item.size() + 2;
    }
    return text + '\n';
}

std::string help_text(const Catalog& catalog, const std::string& module, const ModuleFacts& facts) {
    auto text =
        help_row("Load it", {"module load " + module}) + help_row("Python", facts.pythons) +
        help_row("GPUs", {facts.gpus.empty() ? "none; it computes on the CPU" : facts.gpus});
    if (!facts.offers.empty()) {
        const auto where = facts.where().empty() ? "no partition" : facts.where();
        text += help_row(
            "Runs on", mapped(split(where, ','), [](auto& one) { return std::string(trim(one)); }));
    }
    if (!catalog.is_released(module)) text += help_row("Stage", {"on trial, and not yet released"});
    if (const auto notice = catalog.notice_for(module)) text += help_row("Ends", {*notice});
    Strings packages;
    for (const auto& [name, version] : facts.packages)
        packages.emplace_back(trim(name + ' ' + version));
    return packages.empty() ? text : text + help_row("Packages", packages);
}

}  // namespace

fs::path module_help_file(const SiteLayout& site, const std::string& module) {
    return site.root / "runtime/help" / module;
}

void write_module_help(const Site& site, const Catalog& catalog) {
    const auto modules = catalog.modules();
    ModuleDescriber describer(site.layout, catalog, filtered(site.nodes(), [&](const Node& node) {
                                  return !site.excludes(node.name);
                              }));
    for (const auto& module : modules) {
        write_atomically(module_help_file(site.layout, module),
                         help_text(catalog, module, describer.describe(module)));
    }
    for (const auto& package : list_directory(module_help_file(site.layout, ""))) {
        for (const auto& file : list_directory(package)) {
            if (!contains(modules, (package.filename() / file.filename()).string()))
                fs::remove(file);
        }
    }
}

}  // namespace tfhpc
