#include "pipeline/from_recipe.hpp"

#include "pipeline/base.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/placement.hpp"
#include "pipeline/refusals.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/process.hpp"
#include "support/units.hpp"

namespace tfhpc {
namespace {

/// Throws the refusals. With --force, warns of each once and adds it to `overridden`.
void weigh(const std::vector<Error>& refusals, const BuildOptions& options, Strings& overridden) {
    if (!refusals.empty() && !options.force) throw Refusals(refusals);
    for (const auto& refusal : refusals) {
        if (contains(overridden, refusal.what())) continue;
        report_warning(std::string("going on by --force, though ") + refusal.what());
        overridden.emplace_back(refusal.what());
    }
}

/// Another architecture's tools cannot run here, and its nodes have other files at the same paths.
/// So they are taken at the recipe's word, and only the build job tries them.
Toolchain examine_toolchain(const Site& site, const Recipe& recipe, const BuildInputs& inputs) {
    if (!recipe.is_foreign()) return probe_toolchain(site, recipe, inputs);
    auto toolchain = stated_toolchain(recipe);
    for (const auto& tool : recipe.tools) {
        toolchain.paths[tool.kind] = tool.is_fetched()
                                         ? (inputs.tools.at(tool.kind) / tool.file).string()
                                     : tool.path ? tool.path->string()
                                                 : join(tool.modules, " ");
    }
    return toolchain;
}

BuildName name_for(const Recipe& recipe, const BuildOptions& options) {
    return options.rehearse ? rehearsal_of(build_name(recipe)) : build_name(recipe);
}

/// The real build does all that its rehearsal did, so the rehearsal's outcome is no longer news.
void forget_rehearsal(const Site& site, const BuildName& name) {
    const auto attempts = attempts_directory(site.layout, rehearsal_of(name));
    if (!fs::exists(attempts)) return;
    const FileLock lock(attempts / ".lock");
    const auto records = attempts_to_change(attempts);
    if (std::ranges::any_of(records, &BuildRecord::is_active)) return;
    for (const auto& record : records) {
        remove_atomically(record.cache());
        remove_atomically(record.directory);
    }
}

/// Runs the script that `fetch_for_build` has written, through the programs in `before`.
bool run_fetch(const Site& site, const fs::path& directory, Strings before) {
    auto environment = job_environment(site.environment);
    for (const auto& [name, value] : site.environment.variables()) {
        if (name == "TMPDIR" || lower(name).ends_with("_proxy")) environment.set(name, value);
    }
    fs::remove(directory / "build.result");
    append(before, {"/bin/bash", "build.sh"});
    return run_program({before, environment, directory, true}).status == 0;
}

/// Bazel keeps no Git clone and no file without a checksum, so a fetch can pass and lack them.
void prove_fetch(const Site& site, const fs::path& directory) {
    if (!site.environment.find_program("unshare") ||
        run_program({{"unshare", "--map-root-user", "--net", "true"}, site.environment}).status !=
            0) {
        report_warning(
            "the downloads are not proved whole, since `unshare --map-root-user --net` does not "
            "work on this machine");
        return;
    }
    report_progress(
        "Running Bazel again with the network cut, to prove that the downloads are whole");
    if (run_fetch(site, directory, {"unshare", "--map-root-user", "--net"})) return;
    throw Error("a build would still need a network, for what Bazel names above",
                "Bazel keeps no Git clone, and no file without a checksum. Put that file in the "
                "recipe's [downloads], and point Bazel at it in a [prepare] step.");
}

class Planner {
public:
    Planner(const Site& site, const Inventory& inventory, const Recipe& recipe,
            const BuildOptions& options)
        : site_(site),
          inventory_(inventory),
          recipe_(recipe),
          options_(options),
          own_(own_nodes(recipe.target, inventory.surveyed, site.policy)) {
        record_.entry.name = name_for(recipe, options);
        record_.features = recipe.features;
        record_.entry.description = recipe.description;
        record_.entry.recipe = recipe.name;
        record_.entry.origin = Origin::compiled;
        record_.entry.uses_openmp = recipe.uses_openmp;
        record_.entry.needs = recipe.target.level.requirements();
        record_.scheduler = inventory.scheduler;
        options.publishing.apply_to(record_);
        record_.glibc_limit = oldest_glibc(own_);
    }

    Attempt start() {
        // Refuse what can be refused before anything is downloaded.
        place(refusals_of(site_, recipe_, stated_toolchain(recipe_), own_));
        check_scratch();
        BuildPlan plan{recipe_, fetch_inputs(site_, recipe_), {}};
        plan.toolchain = examine_toolchain(site_, recipe_, plan.inputs);
        plan.is_forced = options_.force;
        plan.is_rehearsal = options_.rehearse;
        refuse(refusals_of(site_, recipe_, plan.toolchain, own_));
        add_base(plan);
        place({});
        if (const auto cubin = capabilities_to_compile(site_, recipe_, plan.toolchain);
            !cubin.empty()) {
            record_.entry.needs.gpu_code = {{cubin}};
        }
        if (!options_.rehearse) {
            record_.proofs = proof_jobs(place_proofs(recipe_.target, record_.entry.needs,
                                                     inventory_.reachable, site_.policy),
                                        recipe_.target);
            forget_rehearsal(site_, record_.entry.name);
        }
        record_.can_resume = can_resume(site_, plan);
        describe(plan);
        return open_attempt(site_, record_, recipe_.proof, [&](BuildRecord& record) {
            record.entry.directory = record.library().lexically_relative(site_.layout.root);
            plan.directory = record.directory;
            plan.cache = record.cache();
            build_script(site_, plan).write(record.directory);
        });
    }

private:
    void refuse(const std::vector<Error>& refusals) {
        weigh(refusals, options_, record_.overridden);
    }

    /// Chooses the build nodes. If there are none, that is reported along with `refusals`.
    void place(std::vector<Error> refusals) {
        const auto named =
            inventory_.scheduler == SchedulerKind::local ? Strings{} : site_.config.build.nodes;
        const auto size = build_size(site_, recipe_);
        record_.build = {"build", {}, *size.cpus, *size.memory_mib, *size.minutes};
        // A short job gets out of the queue sooner.
        constexpr std::int64_t rehearsal_minutes = 120;
        if (options_.rehearse) record_.build->minutes = std::min(*size.minutes, rehearsal_minutes);
        const auto place_for = [&](const Requirements& needs) {
            const auto found = place_build(needs, record_.glibc_limit, inventory_.reachable, named);
            record_.build->nodes = found.best;
            record_.build->other_nodes = found.others;
        };
        try {
            place_for(record_.entry.needs);
        } catch (const Error& error) {
            refusals.push_back(error);
        }
        refuse(refusals);
        Requirements any;
        any.arch = record_.entry.needs.arch;
        if (record_.build->nodes.empty()) place_for(any);
    }

    /// Checks only for a local job. On a Slurm node, build.sh checks as it starts.
    void check_scratch() {
        if (inventory_.scheduler != SchedulerKind::local) return;
        const auto scratch =
            site_.config.build.scratch.value_or(site_.environment.get("TMPDIR").value_or("/tmp"));
        std::error_code unknown;
        const auto free =
            static_cast<std::int64_t>(fs::space(scratch, unknown).available / mebibyte);
        if (unknown || free >= recipe_.scratch_mib) return;
        refuse(
            {Error("it needs " + format_mebibytes(recipe_.scratch_mib) + " of scratch space, and " +
                       scratch.string() + " has " + format_mebibytes(free),
                   "Set build.scratch in site.toml to a larger local disk.")});
    }

    void add_base(const BuildPlan& plan) {
        const auto& paths = plan.toolchain.paths;
        if (!plan.inputs.base_prefix && !paths.contains("python"))
            throw Error("base.modules give no Python on this machine",
                        recipe_.is_foreign() ? "Run this command on a node that is " +
                                                   recipe_.target.level.arch + '.'
                                             : "");
        auto& base = record_.entry.base;
        base = describe_base(plan.inputs.base_prefix
                                 ? *plan.inputs.base_prefix
                                 : fs::path(paths.at("python")).parent_path().parent_path());
        base.modules = recipe_.base_modules;
        base.search_paths = plan.toolchain.search_paths;

        const auto needs = base_requirements(site_, base, !recipe_.base_conda.empty());
        const auto verdict = fit(needs, least_node_of(recipe_.target, record_.glibc_limit));
        if (verdict.is_blocked()) {
            refuse({Error("its base would not run: a node of group " + recipe_.target.name() + ' ' +
                              verdict.why(),
                          "`tfhpc check " + base.prefix + "` shows which file needs that.")});
            return;
        }
        auto kept = needs;
        kept.leave_doubts_to_the_proof();
        kept.gpu_code.clear();
        record_.entry.needs.merge(kept);
    }

    /// Records the provenance and the fingerprint. The fingerprint covers the wheel's inputs but
    /// not tfhpc's own scripts, so that an upgrade of tfhpc rebuilds nothing.
    void describe(const BuildPlan& plan) {
        auto& facts = record_.provenance;
        facts = {{"source_sha256", plan.inputs.source_checksum},
                 {"base", record_.entry.base.prefix},
                 {"isa_flags", join(machine_flags(recipe_), " ")},
                 {"tunings", join(recipe_.target.level.tunings, " ")},
                 {"target", recipe_.command.value_or(recipe_.bazel_target)},
                 {"flags", join(recipe_.flags, " ")}};
        for (const auto& patch : plan.inputs.patches)
            facts["patches"] += patch.filename().string() + ' ';
        for (const auto& [name, path] : plan.toolchain.paths) facts[name] = path;
        for (const auto& [name, version] : plan.toolchain.versions)
            facts[name + "_version"] = version.text();
        for (const auto& [name, value] : recipe_.configure)
            facts["configure"] += name + '=' + value + ' ';
        Strings ingredients;
        for (const auto& [name, value] : facts) append(ingredients, {name, value});
        for (const auto& [name, download] : recipe_.downloads)
            ingredients.push_back(download.sha256);
        for (const auto* steps : {&recipe_.prepare, &recipe_.after_fetch, &recipe_.rehearse}) {
            for (const auto& step : *steps) ingredients.push_back(step.second);
        }
        record_.fingerprint = checksum_of_texts(ingredients);
        facts["recipe"] = recipe_.name;

        Strings tools{record_.entry.base.prefix};
        for (const auto& [name, path] : plan.toolchain.paths) tools.push_back(path);
        for (const auto& [name, version] : plan.toolchain.versions) tools.push_back(version.text());
        record_.tools_checksum = checksum_of_texts(tools);
    }

    const Site& site_;
    const Inventory& inventory_;
    const Recipe& recipe_;
    const BuildOptions& options_;
    std::vector<Node> own_;
    BuildRecord record_;
};

}  // namespace

BuildName build_name(const Recipe& recipe) {
    return {recipe.package, recipe.version, recipe.target.level.name, recipe.target.id()};
}

std::string preview_build(const Site& site, const Recipe& recipe, const BuildOptions& options) {
    BuildPlan plan{recipe, locate_inputs(site, recipe), stated_toolchain(recipe)};
    plan.is_forced = options.force;
    plan.is_rehearsal = options.rehearse;
    if (std::ranges::any_of(recipe.tools, [](const Tool& tool) { return !tool.is_fetched(); })) {
        plan.toolchain.versions = examine_toolchain(site, recipe, plan.inputs).versions;
    }
    Strings overridden;
    weigh(refusals_of(site, recipe, plan.toolchain, {}), options, overridden);

    BuildRecord record;
    record.entry.name = name_for(recipe, options);
    record.features = recipe.features;
    record.entry.origin = Origin::compiled;
    record.entry.base.python =
        plan.inputs.base_prefix ? *plan.inputs.base_prefix / "bin/python" : "python";
    record.entry.base.modules = recipe.base_modules;
    record.fingerprint = "CHECKSUM";
    plan.directory = record.directory =
        next_attempt(attempts_directory(site.layout, record.entry.name));
    plan.cache = record.cache();
    record.entry.directory = record.library();
    const auto build = build_script(site, plan);
    if (options.rehearse) return build.facts + build.script;
    const auto proof = proof_script(site, record, "proof-1");
    return build.facts + build.script + '\n' + proof.facts + proof.script;
}

Attempt start_build(const Site& site, const Inventory& inventory, const Recipe& recipe,
                    const BuildOptions& options) {
    return Planner(site, inventory, recipe, options).start();
}

BuildInputs fetch_for_build(const Site& site, const Recipe& recipe) {
    BuildPlan plan{recipe, fetch_inputs(site, recipe), {}};
    keep_inputs(site, recipe, plan.inputs);
    if (recipe.command || !recipe.has_downloads || recipe.is_foreign()) return plan.inputs;
    plan.toolchain = probe_toolchain(site, recipe, plan.inputs);
    const std::string later =
        "All else is fetched. Bazel learns what to download only once configure has run.";
    if (!plan.toolchain.problems.empty()) throw Error(plan.toolchain.problems[0], later);

    const TemporaryDirectory work(site.layout.work());
    plan.directory = plan.cache = work.path();
    plan.only_fetches = true;
    build_script(site, plan).write(work.path());
    if (!run_fetch(site, work.path(), {})) {
        throw Error("Bazel's own downloads could not all be fetched",
                    "The reason is above. Patch the URL of an archive that has moved, or from "
                    "Bazel 0.24 put it into " +
                        (site.downloads() / "bazel-distdir").string());
    }
    if (!recipe.offline) prove_fetch(site, work.path());
    return plan.inputs;
}

}  // namespace tfhpc
