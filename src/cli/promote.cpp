#include "cli/command.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/releases.hpp"
#include "site/reach.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct PromoteOptions {
    PromotionRequest request;
    bool json = false;
};

Json promotion_json(const Promotion& promotion, const PromotionRequest& request) {
    auto moved = Json::array();
    for (const auto& [name, from, to] : promotion.moved) {
        const auto lost = promotion.lost_nodes.find(from);
        moved.push_back(
            {{"name", name},
             {"from", from.empty() ? Json() : Json(from)},
             {"to", to},
             {"lost_nodes", lost == promotion.lost_nodes.end() ? Strings{} : lost->second}});
    }
    return {{"module", promotion.name.version_module()},
            {"hidden", request.is_hidden},
            {"restored", promotion.restored},
            {"moved", moved}};
}

void print_promotion(const Catalog& catalog, const Promotion& promotion,
                     const PromotionRequest& request) {
    const auto& name = promotion.name;
    const auto version = name.version_module();
    if (!promotion.restored.empty()) print_line("Restored " + in_words(promotion.restored));
    if (promotion.was_ending) print_line(request.module + " no longer has an end date");
    if (request.is_hidden) {
        print_line(version + " is hidden, and loads only by its full name");
        return;
    }
    if (promotion.was_hidden) print_line("Released " + version);
    for (const auto& moved : promotion.moved) print_line(moved.sentence());
    const auto stays = [&](const std::string& alias) {
        return !contains(mapped(promotion.moved, &MovedName::name), alias);
    };
    for (const auto& series : catalog.series) {
        if (series.package == name.package && series.name == name.series() && stays(series.alias()))
            print_line(series.alias() + " is now " + series.module() + ", as it was");
    }
    if (const auto* usual = catalog.default_of(name.package);
        usual != nullptr && stays(name.package))
        print_line("The default, " + name.package + ", stays " + usual->module());
}

int promote(const Site& site, const PromoteOptions& options) {
    const auto& request = options.request;
    if (request.is_default && (request.is_hidden || request.keeps_current)) {
        throw InputError(std::string("--default does not go with ") +
                             (request.is_hidden ? "--hidden" : "--keep-current"),
                         "The default is a released version that is current in its series.");
    }
    const auto promotion = promote_module(site, request);
    if (options.json) {
        print_text(json_text(promotion_json(promotion, request)));
    } else {
        print_promotion(site.catalog(), promotion, request);
    }
    for (const auto& [previous, nodes] : promotion.lost_nodes)
        report_warning("it does not run on " + short_hostlist(nodes) + ", where " + previous +
                       " did");
    if (request.is_default) report_defaults_left_alone(site);
    return exit_yes;
}

}  // namespace

Command promote_command() {
    auto options = std::make_shared<PromoteOptions>();
    auto& request = options->request;
    return {
        .name = "promote",
        .summary = "Release a version or bring it back, and make it current in its series",
        .example = "tfhpc promote tensorflow/1.15.5",
        .options = {{"MODULE", &request.module, "Any module of the version", "",
                     Completion::modules},
                    {"--default", &request.is_default,
                     "Also make its series the one that the bare name loads"},
                    {"--keep-current", &request.keeps_current,
                     "Leave its series with the version that it has"},
                    {"--hidden", &request.is_hidden,
                     "Stage it again, so that it loads only by its full name"},
                    {"--json", &options->json, "Print JSON"}},
        .run = [options](
                   const Context& context) { return promote(context.site_to_write(), *options); },
        .changes_site = true};
}

}  // namespace tfhpc
