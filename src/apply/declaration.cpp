#include "apply/declaration.hpp"

#include "pipeline/checksum.hpp"
#include "site/recipe_chain.hpp"
#include "site/settings_part.hpp"
#include "support/dates.hpp"

namespace tfhpc {
namespace {

const std::vector<Origin> all_ways{Origin::installed, Origin::compiled, Origin::imported};

Strings options_of(Origin way) {
    if (way == Origin::installed) return {"with", "python", "suffix", "groups"};
    if (way == Origin::compiled) return {"groups", "targets", "force"};
    return {"base", "base_modules", "package", "suffix", "isa", "proof"};
}

/// The commands' messages name their options, which are keys here.
std::string with_keys_explained(const std::string& hint) {
    if (!has_substring(' ' + hint, " --")) return hint;
    return hint + " In [[serve]], a command's option is a key: --base DIR is base = \"DIR\".";
}

/// Runs a command's own check of one key's value, and puts the key's line into its error.
void check_key(const Settings& table, const std::string& key, const std::function<void()>& check) {
    try {
        check();
    } catch (const InputError& error) {
        if (!error.file().empty()) throw;
        std::string cause = error.what();
        if (cause.starts_with("--")) cause.erase(0, 2);
        table.refuse(key, "is wrong: " + cause, with_keys_explained(error.hint()));
    }
}

Origin read_way(const Settings& table) {
    Strings known{"stage", "remove_on", "current", "default", "unproved"};
    for (const auto way : all_ways) {
        known.insert(known.begin(), key_for(way));
        for (const auto& key : options_of(way)) add_once(known, key);
    }
    table.allow_only(known);
    const auto given = filtered(all_ways, [&](Origin way) { return table.has(key_for(way)); });
    if (given.empty()) {
        table.refuse("install", "or recipe or import is needed",
                     "Say what this table serves, as in: install = \"tensorflow/2.19\"");
    }
    if (given.size() > 1) {
        table.refuse(key_for(given[1]), std::string("cannot go with ") + key_for(given[0]),
                     "Give each a table of its own, under a line [[serve]].");
    }
    const auto own = options_of(given[0]);
    for (const auto way : all_ways) {
        for (const auto& key : options_of(way)) {
            if (!table.has(key) || contains(own, key)) continue;
            table.refuse(key, std::string("does not go with ") + key_for(given[0]),
                         "Its options are " + in_words(own) + '.');
        }
    }
    return given[0];
}

/// A group need not be one of this cluster's, since the file may be that of several.
Strings read_target_names(const Site& site, const Settings& table, const std::string& key) {
    const auto written = table.texts(key);
    if (table.has(key) && written.empty())
        table.refuse(key, "is empty", "To serve all groups, delete the line.");
    Strings names;
    check_key(table, key, [&] {
        for (const auto& name : written)
            add_once(names, parse_target(trim(name), site.isa()).name());
    });
    std::ranges::sort(names);
    return names;
}

void read_stage(const Settings& table, ServeTable& serve) {
    serve.publishing = {table.flag("unproved").value_or(false),
                        table.choice<bool>("stage", {{"released", false}, {"hidden", true}})};
    serve.remove_on = table.text("remove_on");
    if (serve.remove_on && !is_date(*serve.remove_on))
        table.refuse("remove_on", "is not a date", "Write year, month and day, like 2027-03-31.");
    serve.is_default = table.flag("default").value_or(false);
    serve.is_current = table.flag("current").value_or(serve.is_default);
    if (serve.is_default && !serve.is_current) {
        table.refuse("current", "cannot be false for the default",
                     "The default is the current version of its series. Delete this line.");
    }
    if (serve.is_current && serve.publishing.hidden) {
        table.refuse(serve.is_default ? "default" : "current", "cannot go with stage = \"hidden\"",
                     "A hidden version loads only by its full name. Delete one of the two lines.");
    }
}

void read_install(const Site& site, const Settings& table, ServeTable& serve) {
    const Packages packages(site.resources);
    auto& words = serve.install;
    const auto check = [&](const std::string& key) {
        check_key(table, key, [&] { words.with = InstallRequest::read(words, packages).with; });
    };
    words.package = lower(serve.source);
    check("install");
    words.python = table.text("python");
    check("python");
    words.suffix = table.text("suffix");
    check("suffix");
    words.with = table.texts("with");
    check("with");
}

void read_recipe(const Site& site, const Settings& table, ServeTable& serve) {
    auto& request = serve.recipe;
    request.recipe = names_a_file(serve.source) ? table.path("recipe")->string() : serve.source;
    request.targets = read_target_names(site, table, "targets");
    request.options = {table.flag("force").value_or(false), serve.publishing};
    // The recipe of what has ended may be deleted before its table is.
    if (serve.has_ended()) return;
    check_key(table, "recipe", [&] { load_chain(request.recipe, site.resources); });
}

void read_import(const Site& site, const Settings& table, ServeTable& serve) {
    auto& request = serve.imported;
    request.path = *table.path("import");
    request.base = table.path("base");
    request.base_modules = table.texts("base_modules");
    request.package = table.text("package");
    if (table.has("suffix")) request.suffix = table.required_name("suffix");
    if (const auto level = table.text("isa"))
        check_key(table, "isa", [&] { request.level = site.isa().named(*level).name; });
    request.proof = table.path("proof");
    request.publishing = serve.publishing;
}

}  // namespace

const char* key_for(Origin way) {
    if (way == Origin::installed) return "install";
    return way == Origin::compiled ? "recipe" : "import";
}

bool ServeTable::has_ended() const {
    return has_come(remove_on);
}

std::string ServeTable::identity() const {
    return checksum_of_texts(
        {join(groups, " "), install.package, join(install.with, "\n"), install.python.value_or(""),
         install.suffix.value_or(""), recipe.recipe, join(recipe.targets, " "), imported.path,
         imported.base.value_or(""), join(imported.base_modules, " "),
         imported.package.value_or(""), imported.suffix.value_or(""), imported.level.value_or("")});
}

Error ServeTable::failure(const std::string& cause, const std::string& hint) const {
    try {
        settings.refuse(key_for(way), '"' + source + "\": " + cause, with_keys_explained(hint));
    } catch (const InputError& error) {
        return Error(error.what(), error.hint());
    }
}

std::vector<ServeTable> read_declaration(const Site& site) {
    std::vector<ServeTable> tables;
    if (!fs::exists(site.layout.config_file())) return tables;
    const auto settings = Settings::load(site.layout.config_file());
    for (const auto& key : settings.keys()) {
        if (means_serve(key) && key != "serve")
            settings.refuse(key, "is not a known table", "Did you mean [[serve]]?");
    }
    Strings identities;
    for (const auto& table : settings.tables("serve")) {
        ServeTable serve{table, read_way(table)};
        serve.source = table.required_text(key_for(serve.way));
        serve.groups = read_target_names(site, table, "groups");
        read_stage(table, serve);
        if (serve.way == Origin::installed) read_install(site, table, serve);
        if (serve.way == Origin::compiled) read_recipe(site, table, serve);
        if (serve.way == Origin::imported) read_import(site, table, serve);
        if (contains(identities, serve.identity())) {
            table.refuse(key_for(serve.way), "asks for the same as an earlier table",
                         "Make one table of the two.");
        }
        identities.push_back(serve.identity());
        tables.push_back(std::move(serve));
    }
    return tables;
}

}  // namespace tfhpc
