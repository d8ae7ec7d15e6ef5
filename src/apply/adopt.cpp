// `tfhpc apply --adopt`.
#include "apply/apply.hpp"
#include "apply/stages.hpp"
#include "audit/wheel.hpp"
#include "model/choice.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/proof_state.hpp"
#include "site/selection.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

/// A table that is to be written, with the builds that it stands for.
struct Draft {
    Origin way;
    Builds builds;
    Json keys = Json::object();

    [[nodiscard]] const PublishedBuild& first() const { return *builds[0]; }
};

/// JSON's strings and booleans are TOML's too.
std::string toml_value(const Json& value) {
    if (!value.is_array()) return value.dump();
    return '[' + join(mapped(value, toml_value), ", ") + ']';
}

std::string first_line_of(const std::string& text) {
    return text.substr(0, text.find('\n'));
}

/// Adds to the file itself, and not to a link to it. It keeps its mode, since it may hold a
/// password, and its kind of line ends.
void append_tables(const fs::path& config, const std::string& tables) {
    if (!fs::exists(config)) return write_atomically(config, tables.substr(1));
    const auto file = fs::canonical(config);
    auto text = read_file(file, mebibyte);
    if (contains(text, '\0')) text = normalise_text(text);  // it was UTF-16
    const std::string end = contains(text, '\r') ? "\r\n" : "\n";
    if (!text.empty() && !text.ends_with('\n')) text += end;
    text += join(split(tables, '\n'), end);
    const TemporaryDirectory scratch(file.parent_path());
    const auto copy = scratch.path() / file.filename();
    write_atomically(copy, text);
    try {
        static_cast<void>(Settings::load(copy));
    } catch (const InputError&) {
        throw InputError("no [[serve]] table can be added to " + config.string(),
                         "Write `serve = [...]` as tables, each under a line [[serve]].");
    }
    fs::permissions(copy, fs::status(file).permissions());
    fs::rename(copy, file);
}

class Adopter {
public:
    Adopter(const Site& site, bool is_dry_run)
        : site_(site), packages_(site.resources), run_(site, {is_dry_run}) {}

    Adoption adopt() {
        const auto declared = look_at_declaration(run_);
        auto builds = undeclared_builds(run_, declared);
        run_.catalog.sort_by_merit(builds);
        std::ranges::stable_sort(builds, natural_less,
                                 [](const auto* build) { return build->name.version_module(); });
        for (const auto* build : builds) place(*build);
        Adoption adoption;
        for (auto& draft : drafts_) {
            if (draft.way == Origin::installed) describe_install(draft);
            if (draft.way == Origin::compiled) describe_recipe(draft);
            if (draft.way == Origin::imported) describe_import(draft);
            describe_stage(draft, declared);
            adoption.tables += "\n[[serve]]\n";
            for (const auto& key : draft.keys.items())
                adoption.tables += key.key() + " = " + toml_value(key.value()) + '\n';
        }
        run_.outcome = {};
        for (const auto& draft : drafts_) {
            run_.outcome.changes.push_back({"declare", draft.first().name.version_module(),
                                            "by " + std::string(key_for(draft.way))});
        }
        if (!drafts_.empty() && !run_.options.is_dry_run) write(adoption.tables);
        adoption.outcome = run_.outcome;
        return adoption;
    }

private:
    /// The builds that one command would make share a table.
    void place(const PublishedBuild& build) {
        auto way = build.origin;
        if (way == Origin::compiled && !has_its_recipe(build)) {
            report_warning("the recipe of " + build.name.module() +
                           " is gone or makes another version, so its wheel is declared");
            way = Origin::imported;
        }
        for (auto& draft : drafts_) {
            const auto& other = draft.first();
            if (way == Origin::imported || draft.way != way ||
                other.name.version_module() != build.name.version_module() ||
                other.recipe != build.recipe || other.extra_packages != build.extra_packages ||
                other.ends_on != build.ends_on)
                continue;
            draft.builds.push_back(&build);
            return;
        }
        drafts_.push_back({way, {&build}});
    }

    [[nodiscard]] bool has_its_recipe(const PublishedBuild& build) const {
        try {
            const auto recipe = load_recipe(build.recipe.value_or(""), site_.resources,
                                            build.name.target_in(site_.isa()));
            if (build_name(recipe).module() != build.name.module()) return false;
            const auto source = attempt_at(build).provenance["source_sha256"];
            if (!source.empty() && source != locate_inputs(site_, recipe).source_checksum) {
                report_warning("the source of " + recipe.name + " has changed since " +
                               build.name.module() +
                               " was built. Another cluster gets the new one");
            }
            return true;
        } catch (const InputError&) {
            return false;
        }
    }

    /// An empty one if it is lost or damaged.
    [[nodiscard]] BuildRecord attempt_at(const PublishedBuild& build) const {
        return record_of(site_, build).value_or(BuildRecord{});
    }

    /// What lies in the site is named from site.toml, so that the name holds on another cluster.
    [[nodiscard]] std::string portable(const fs::path& path) const {
        const auto inside = path.lexically_relative(site_.layout.root).string();
        return inside.empty() || inside.starts_with("..") ? path.string() : inside;
    }

    /// An attempt's files go with it, so a table gets its own copy.
    std::string keep_copy(const PublishedBuild& build, const fs::path& file) {
        const auto copy = site_.layout.root / "imports" / build.name.module() / file.filename();
        copies_[copy] = file;
        return portable(copy);
    }

    void describe_install(Draft& draft) {
        const auto& build = draft.first();
        const auto module = build.name.version_module();
        LockedInstall locked{"", build.extra_packages, {}, module, build.base.python_version()};
        locked.asked = build.name.package + '/' + locked.version();
        draft.keys["install"] = locked.asked;
        if (!locked.with.empty()) draft.keys["with"] = locked.with;
        draft.keys["python"] = locked.python.text();
        if (module != locked.asked) draft.keys["suffix"] = module.substr(locked.asked.size() + 1);

        bool is_for_all = std::ranges::none_of(run_.catalog.builds_of(module), [&](auto* other) {
            return other->origin == Origin::installed && !contains(draft.builds, other);
        });
        for (const auto& group : group_nodes(run_.nodes, site_.policy).groups) {
            for (const auto& node : group.nodes) {
                const auto* chosen = choose(run_.catalog, module, node).build;
                is_for_all = is_for_all && chosen != nullptr;
                if (contains(draft.builds, chosen)) add_once(locked.groups, group.name());
            }
        }
        if (is_for_all) locked.groups.clear();
        if (!is_for_all && locked.groups.empty()) locked.groups = {build.name.target.text()};
        std::ranges::sort(locked.groups);
        if (!locked.groups.empty()) draft.keys["groups"] = locked.groups;
        for (const auto* one : draft.builds) {
            if (is_installed(one->base.prefix)) locked.add({packages_in(one->base.prefix)});
        }
        installs_.push_back(locked);
    }

    void describe_recipe(Draft& draft) const {
        const auto recipe = *draft.first().recipe;
        draft.keys["recipe"] = recipe.starts_with('/') ? portable(recipe) : recipe;
        auto own = mapped(draft.builds, [](const auto* one) { return one->name.target.text(); });
        auto usual = mapped(
            recipes_to_build(site_, recipe, targets_to_build(site_.policy, run_.nodes, {}, {})),
            [](const Recipe& one) { return one.target.name(); });
        std::ranges::sort(own);
        std::ranges::sort(usual);
        if (own != usual) draft.keys["targets"] = own;
        for (const auto* build : draft.builds) {
            if (!attempt_at(*build).overridden.empty()) draft.keys["force"] = true;
        }
    }

    void describe_import(Draft& draft) {
        const auto& build = draft.first();
        auto record = attempt_at(build);
        auto& keys = draft.keys;
        auto package = default_package();
        auto version = build.name.version.substr(0, build.name.version.find('-'));
        keys["import"] = portable(build.base.prefix);
        if (build.directory) {
            const auto attempt = (site_.layout.root / *build.directory).parent_path();
            const auto wheels = list_directory(attempt / "wheel");
            if (wheels.empty()) {
                throw Error(
                    "the wheel of " + build.name.module() + " is missing from " + attempt.string(),
                    "Import it again, or remove the build.");
            }
            const auto& origin = record.provenance["imported_from"];
            const bool lasts = fs::is_regular_file(origin) &&
                               checksum_of_file(origin) == record.provenance["wheel_sha256"];
            keys["import"] = lasts ? portable(origin) : keep_copy(build, wheels[0]);
            keys["base"] = portable(build.base.prefix);
            const auto wheel = read_wheel(wheels[0]);
            package = packages_.published_name(wheel.name);
            if (build.name.version.starts_with(wheel.version)) version = wheel.version;
        }
        if (!build.base.modules.empty()) keys["base_modules"] = build.base.modules;
        if (package != build.name.package) keys["package"] = build.name.package;
        if (version != build.name.version)
            keys["suffix"] = build.name.version.substr(version.size() + 1);
        keys["isa"] = build.name.level;

        // The package's proof may have changed since, with tfhpc, but it starts as it did.
        const auto file = record.directory / "proof.py";
        const auto proof = record.directory.empty() ? "" : read_start(file, mebibyte).value_or("");
        const auto usual =
            read_start(packages_.about(build).proof.value_or(""), mebibyte).value_or("");
        const bool is_usual = proof == usual || (usual.starts_with("\"\"\"") &&
                                                 first_line_of(proof) == first_line_of(usual));
        if (!proof.empty() && !is_usual) keys["proof"] = keep_copy(build, file);
    }

    void describe_stage(Draft& draft, const Supplies& declared) {
        const auto& build = draft.first();
        const auto& name = build.name;
        auto& keys = draft.keys;
        for (const auto* one : draft.builds) {
            if (attempt_at(*one).publish_unproved) keys["unproved"] = true;
        }
        if (build.is_hidden) keys["stage"] = "hidden";
        if (build.ends_on) keys["remove_on"] = *build.ends_on;

        // What the admin's own tables say of a name stands.
        const auto series = name.package + '/' + name.series();
        auto aliases = run_.catalog.aliases();
        for (const auto& supply : declared) {
            const auto own =
                supply->module.empty() ? supply->table.install.package : supply->module;
            const auto major = own.substr(0, own.find_first_of(".-", own.find('/')));
            if (supply->table.is_current) aliases.erase(major + ".x");
            if (supply->table.is_default) aliases.erase(own.substr(0, own.find('/')));
        }
        if (aliases[series] != name.version_module() || contains(named_, series)) return;
        named_.push_back(series);
        keys[aliases[name.package] == name.version_module() ? "default" : "current"] = true;
    }

    void write(const std::string& tables) {
        for (const auto& [copy, file] : copies_) {
            make_directories(copy.parent_path());
            copy_readable(file, copy);
            run_.outcome.changes.push_back({"copy", "", copy.string()});
        }
        append_tables(site_.layout.config_file(), tables);
        site_.log_change("added " + counted(drafts_.size(), "table") + " to site.toml");
        // The new tables are read as any others, and then take the builds as they are.
        const auto stored = run_.lock;
        run_.lock.installs.insert(run_.lock.installs.begin(), installs_.begin(), installs_.end());
        const auto supplies = look_at_declaration(run_);
        for (std::size_t i = 0; i < drafts_.size(); ++i) {
            auto& supply = *supplies[supplies.size() - drafts_.size() + i];
            supply.builds = mapped(drafts_[i].builds, [](auto* one) { return one->name.module(); });
            supply.stamp();
        }
        run_.lock = stored;
        write_lock(run_, supplies);
        save_stamps(site_.layout, run_.stamps);
    }

    const Site& site_;
    Packages packages_;
    ApplyRun run_;
    std::vector<Draft> drafts_;
    std::vector<LockedInstall> installs_;
    std::map<fs::path, fs::path> copies_;  ///< each with its original
    Strings named_;                        ///< the series whose current version has been written
};

}  // namespace

Adoption adopt_what_is_served(const Site& site, bool is_dry_run) {
    return Adopter(site, is_dry_run).adopt();
}

}  // namespace tfhpc
