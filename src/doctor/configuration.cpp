#include "apply/declaration.hpp"
#include "doctor/checks.hpp"
#include "doctor/threads.hpp"
#include "explain/signatures.hpp"
#include "render/template.hpp"
#include "site/conda_table.hpp"
#include "site/hardware_tables.hpp"
#include "site/packages.hpp"
#include "site/recipe.hpp"
#include "support/process.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

void check_template(const fs::path& file) {
    if (file.extension() != ".sh") {
        render_template(file, Language::shell, {});
    } else if (const auto parsed = run_program({{"/bin/bash", "-n"}, {}}, read_template(file));
               parsed.status != 0) {
        throw InputError(file.string() + ": " + one_line(trim(parsed.errors)));
    }
}

}  // namespace

std::string command_to_edit_settings(const Site& site) {
    return "${EDITOR:-vi} " + shell_word(site.layout.config_file().string());
}

Diagnosis configuration_diagnosis(const SiteLayout& site, const Error& error) {
    return {"configuration", error.full_text(),
            "${EDITOR:-vi} " +
                shell_word(error.file().empty() ? site.config_file().string() : error.file())};
}

Diagnoses check_configuration(const Site& site, const Catalog& catalog) {
    Diagnoses found;
    const auto attempt = [&](const std::function<void()>& load) {
        try {
            load();
        } catch (const Error& error) {
            if (found.empty() || found.back().what != error.full_text())
                found.push_back(configuration_diagnosis(site.layout, error));
        }
    };
    attempt([&] { load_gpu_table(site.resources); });
    attempt([&] { load_cuda_table(site.resources); });
    attempt([&] { CondaTable::load(site.resources, site.isa()); });
    attempt([&] { static_cast<void>(Packages(site.resources)); });
    attempt([&] { load_signatures(site.resources); });
    attempt([&] { static_cast<void>(Toolchains(site.resources)); });
    attempt([&] { read_declaration(site); });
    for (const auto& file : list_directory(site.layout.root / "recipes")) {
        if (file.extension() != ".toml") continue;
        attempt([&] { load_recipe(file.stem(), site.resources, {site.isa().levels.front(), {}}); });
    }
    for (const auto& file : list_directory(site.layout.root / "templates")) {
        attempt([&] { check_template(file); });
        const auto is_shipped = [&](const char* folder) {
            return fs::exists(site.resources.shipped(folder) / file.filename());
        };
        if (!is_shipped("jobscripts") && !is_shipped("jobscripts/legacy") &&
            !is_shipped("modulefiles") && !is_shipped("site-config")) {
            found.push_back({"configuration", file.string() + " overrides no template",
                             "ls " + shell_word(site.resources.shipped("jobscripts").string()),
                             false});
        }
    }
    if (found.empty()) attempt([&] { found = check_threads(site); });
    try {
        if (site.config.jobs.module) static_cast<void>(catalog.resolve(*site.config.jobs.module));
    } catch (const Error& error) {
        found.push_back(configuration_diagnosis(
            site.layout,
            Error(site.layout.config_file().string() + ": jobs.module: " + error.what(),
                  error.hint())));
    }
    return found;
}

}  // namespace tfhpc
