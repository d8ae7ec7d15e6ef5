#include "site/config.hpp"

#include "site/settings_part.hpp"
#include "support/error.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

Strings read_hosts(const Settings& table, const std::string& key) {
    const auto list = table.text(key);
    try {
        return expand_hostlist(list.value_or(""));
    } catch (const InputError& error) {
        table.refuse(key, std::string("is a bad ") + error.what(), error.hint());
    }
}

Strings read_thread_defaults(const Settings& table) {
    auto entries = table.texts("profile_sets");
    for (const auto& entry : entries) {
        const auto parts = split(entry, '=');
        if (parts.size() != 2 || !is_plain_name(parts[0]) || parse_count(parts[1]).value_or(0) < 1)
            table.refuse("profile_sets", "has a bad entry: '" + entry + "'",
                         "Give a variable and its number, as in \"OMP_NUM_THREADS=1\".");
    }
    return entries;
}

std::vector<Target> read_targets(const Settings& table, const IsaTable& isa) {
    std::vector<Target> targets;
    Strings names;
    for (const auto& name : table.texts("targets")) {
        try {
            const auto target = parse_target(name, isa);
            if (!contains(names, target.name())) targets.push_back(target);
            names.push_back(target.name());
        } catch (const InputError& error) {
            table.refuse("targets", std::string("has a bad entry: ") + error.what(), error.hint());
        }
    }
    return targets;
}

}  // namespace

JobSize JobSize::read(const Settings& table) {
    return {table.count("cpus"), table.mebibytes("memory"), table.minutes("time")};
}

JobSize JobSize::or_else(const JobSize& fallback) const {
    return {cpus ? cpus : fallback.cpus, memory_mib ? memory_mib : fallback.memory_mib,
            minutes ? minutes : fallback.minutes};
}

SiteConfig load_site_config(const fs::path& file, const IsaTable& isa) {
    SiteConfig config;
    if (!fs::exists(file)) return config;
    const auto settings = load_without_serve(file);
    settings.allow_only({"scheduler", "admins", "slurm", "groups", "survey", "build", "modules",
                         "threads", "jobs", "sge", "pbs", "lsf", "usage", "serve"});

    config.scheduler = settings.choice<std::optional<SchedulerKind>>(
        "scheduler",
        {{"auto", {}}, {"slurm", SchedulerKind::slurm}, {"local", SchedulerKind::local}});

    config.admins = settings.text("admins");

    const auto groups = settings.table("groups");
    groups.allow_only({"by", "targets", "exclude"});
    config.groups = {groups.choice<bool>("by", {{"level", false}, {"microarch", true}}),
                     read_targets(groups, isa), read_hosts(groups, "exclude")};

    const auto usage = settings.table("usage");
    usage.allow_only({"record"});
    config.usage.record = usage.flag("record").value_or(false);

    const auto slurm = settings.table("slurm");
    slurm.allow_only({"account", "qos", "reservation", "partition", "work"});
    config.slurm = {slurm.text("account"), slurm.text("qos"), slurm.text("reservation"),
                    slurm.text("partition"), slurm.path("work")};

    const auto survey = settings.table("survey");
    survey.allow_only({"wait", "jobs"});
    config.survey = {survey.seconds("wait").value_or(config.survey.wait_seconds),
                     survey.count("jobs").value_or(config.survey.most_queued)};

    const auto build = settings.table("build");
    build.allow_only({"nodes", "cpus", "memory", "time", "scratch", "downloads", "mirrors", "grace",
                      "channel", "proxy", "no_proxy"});
    config.build = {
        read_hosts(build, "nodes"), JobSize::read(build),
        build.path("scratch"),      build.path("downloads"),
        build.texts("mirrors"),     build.seconds("grace").value_or(config.build.grace_seconds)};
    config.build.channel = build.text("channel").value_or(config.build.channel);
    config.build.proxy = build.text("proxy");
    config.build.no_proxy = build.texts("no_proxy");

    const auto modules = settings.table("modules");
    modules.allow_only({"update_cache", "init", "default"});
    config.modules = {modules.texts("update_cache"), modules.path("init"), modules.flag("default")};

    const auto threads = settings.table("threads");
    threads.allow_only({"inter", "login_cpus", "intra_uses_smt", "blas_uses_smt", "profile_sets"});
    config.threads = {threads.count("inter"), threads.count("login_cpus"),
                      threads.flag("intra_uses_smt").value_or(true),
                      threads.flag("blas_uses_smt").value_or(false), read_thread_defaults(threads)};

    const auto jobs = settings.table("jobs");
    jobs.allow_only({"module", "account", "qos", "partition", "cpus", "memory", "time", "scheduler",
                     "also_load"});
    Named<std::optional<ScriptFormat>> formats{{"auto", {}}};
    formats.insert(formats.end(), script_formats.begin(), script_formats.end());
    config.jobs = {jobs.text("module"),    jobs.text("account"), jobs.text("qos"),
                   jobs.text("partition"), JobSize::read(jobs),  jobs.choice("scheduler", formats),
                   jobs.texts("also_load")};

    const auto sge = settings.table("sge");
    sge.allow_only({"threads_pe", "nodes_pe", "memory", "gpus", "project"});
    auto& names = config.sge;
    names = {sge.text("threads_pe").value_or(names.threads_pe),
             sge.text("nodes_pe").value_or(names.nodes_pe),
             sge.text("memory").value_or(names.memory), sge.text("gpus").value_or(names.gpus),
             sge.text("project")};

    const auto pbs = settings.table("pbs");
    pbs.allow_only({"gpus", "levels"});
    if (pbs.has("levels")) config.pbs.levels = pbs.required_name("levels");
    config.pbs.gpus = pbs.text("gpus").value_or(config.pbs.gpus);

    const auto lsf = settings.table("lsf");
    lsf.allow_only({"memory"});
    config.lsf.memory_is_per_task = lsf.choice<bool>("memory", {{"host", false}, {"task", true}});
    return config;
}

}  // namespace tfhpc
