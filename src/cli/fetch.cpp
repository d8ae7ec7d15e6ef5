#include "cli/command.hpp"
#include "cli/install_report.hpp"
#include "pipeline/compile.hpp"
#include "pipeline/install.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct FetchOptions {
    InstallArguments words;  ///< `package` may be a recipe
    Strings targets;
    std::optional<std::string> output;
    bool json = false;
};

int fetch_conda_package(const Site& site, const FetchOptions& options) {
    const auto installation = fetch_package(site, options.words, options.targets);
    Json json{{"directory", site.downloads().string()}, {"not_fetched", nullptr}};
    json.update(installation_json(installation, {}));
    print_text(options.json ? json_text(json)
                            : installation_table(installation) + "Fetched into " +
                                  site.downloads().string() + '\n');
    report_shortfalls(installation);
    return installation.unserved.empty() ? exit_yes : exit_no;
}

int fetch_either(const Site& site, const FetchOptions& options) {
    const auto& words = options.words;
    if (names_a_package(words.package, Packages(site.resources)))
        return fetch_conda_package(site, options);
    if (!words.with.empty() || words.python)
        throw InputError("--with and --python go with a package, such as " + default_package() +
                         "/VERSION, and not with a recipe");
    const auto left = fetch_recipe(site, {.recipe = words.package, .targets = options.targets});
    if (left) report_warning("a build may still need a network: " + *left);
    print_text(options.json
                   ? json_text({{"directory", site.downloads().string()}, {"not_fetched", left}})
                   : "Fetched into " + site.downloads().string() + '\n');
    return exit_yes;
}

/// A download has a folder that is named after its checksum, and so has a tool or a base.
std::vector<fs::path> all_that_is_fetched(const Site& site) {
    std::vector<fs::path> all;
    for (const auto& top :
         {site.downloads(), site.layout.tools(), site.layout.bases(), site.layout.sources()}) {
        for (const auto& entry : list_directory(top)) {
            all.push_back(entry);
            append(all, list_directory(entry));
        }
    }
    return all;
}

int fetch(Site site, const FetchOptions& options) {
    if (options.output) site.config.build.downloads = absolute_path(*options.output);
    const auto before = all_that_is_fetched(site);
    const auto log = [&](const std::string& how_much) {
        if (all_that_is_fetched(site) != before) {
            site.log_change("fetched " + how_much + options.words.package + " into " +
                            site.downloads().string());
        }
    };
    try {
        const int status = fetch_either(site, options);
        log("");
        return status;
    } catch (const Error&) {
        log("part of ");
        throw;
    }
}

}  // namespace

Command fetch_command() {
    auto options = std::make_shared<FetchOptions>();
    const std::vector<Option> list{
        {"RECIPE", &options->words.package,
         "A recipe's name or its file, or PACKAGE/VERSION as for install", "", Completion::recipes},
        {"--with", &options->words.with, "As for install", "SPEC"},
        {"--python", &options->words.python, "As for install", "X.Y"},
        {"--target", &options->targets,
         "For this target, and not the site's groups; may be repeated", "NAME",
         Completion::targets},
        {"-o,--output", &options->output, "In place of the site's downloads, to be carried there",
         "DIR"},
        {"--json", &options->json, "Print JSON"},
    };
    return {.name = "fetch",
            .summary = "Download all that `build` or `install` needs, so that it needs no network",
            .example =
                "tfhpc fetch tensorflow-1.12 --target avx -o /media/disk/downloads\n"
                "tfhpc fetch tensorflow/2.19 --target sse4 --target avx2 -o /media/disk/downloads",
            .options = list,
            .run = [options](
                       const Context& context) { return fetch(context.site_to_write(), *options); },
            .changes_site = true};
}

}  // namespace tfhpc
