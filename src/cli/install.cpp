#include "pipeline/install.hpp"

#include "cli/builds_report.hpp"
#include "cli/command.hpp"
#include "cli/install_report.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct InstallOptions {
    InstallArguments words;
    Strings groups;
    bool dry_run = false;
    Publishing publishing;
    FollowOptions follow;
};

int dry_run(const Site& site, const InstallOptions& options) {
    const auto installation = preview_package(site, options.words, options.groups);
    print_text(options.follow.json ? json_text(installation_json(installation, {}))
                                   : installation_table(installation));
    report_shortfalls(installation);
    return installation.unserved.empty() ? exit_yes : exit_no;
}

int install(const Site& site, const InstallOptions& options) {
    const auto installation =
        install_package(site, options.words, options.groups, options.publishing);
    if (!options.follow.json && !installation.builds.empty())
        print_line(installation_table(installation));

    report_unchanged(installation.attempts);
    auto follow = options.follow;
    follow.to_json = [&](const auto& ended) { return installation_json(installation, ended); };
    const int status = follow_and_report(site, installation.attempts, follow);
    report_shortfalls(installation);
    return status == exit_yes && !installation.unserved.empty() ? exit_no : status;
}

}  // namespace

Command install_command() {
    auto options = std::make_shared<InstallOptions>();
    auto& words = options->words;
    const std::vector<Option> list{
        {"PACKAGE", &words.package,
         "A package, and perhaps a version: tensorflow/2.19 is the newest 2.19", "",
         Completion::packages},
        {"--with", &words.with, "One more package; may be repeated", "SPEC"},
        {"--python", &words.python, "This Python (default: the newest that serves the most groups)",
         "X.Y"},
        {"--suffix", &words.suffix, "Tells variants of a version apart", "WORD"},
        {"--group", &options->groups, "Only this group; may be repeated", "G", Completion::groups},
        {"--dry-run", &options->dry_run, "Show what each group would get"},
        {"--unproved", &options->publishing.unproved, "Publish even what no node can prove"},
        {"--hidden", &options->publishing.hidden,
         "Let it load only by its full name, until `promote`"},
        {"--no-wait", &options->follow.no_wait, "Return once the proofs are queued"},
        {"--json", &options->follow.json, "Print JSON"},
    };
    return {.name = "install",
            .summary = "Give each group the best ready-made build from conda-forge that it runs",
            .example =
                "tfhpc install tensorflow/2.19 --dry-run\n"
                "tfhpc install tensorflow/2.19 --with pandas --with 'scikit-learn<1.6'",
            .options = list,
            .run =
                [options](const Context& context) {
                    return options->dry_run ? dry_run(context.site(), *options)
                                            : install(context.site_to_write(), *options);
                },
            .changes_site = true};
}

}  // namespace tfhpc
