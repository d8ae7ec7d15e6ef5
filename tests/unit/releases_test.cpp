#include "pipeline/releases.hpp"
#include "doctor/checks.hpp"
#include "scheduler/queued_jobs.hpp"
#include "testing.hpp"

#include <rapidcheck.h>

namespace tfhpc::testing {

TEST_CASE("promoting a version names the nodes that lose the series") {
    auto catalog = catalog_of({build_of("1.12.3", "sse4"), build_of("1.15.5", "avx")});
    const auto promotion = promote_in(catalog, {"tensorflow/1.15.5-avx"},
                                      {node_of("n1", "sse4"), node_of("n2", "avx")});
    CHECK(promotion.moved.at(0).from == "tensorflow/1.12.3");
    CHECK(promotion.lost_nodes.at("tensorflow/1.12.3") == Strings{"n1"});
    CHECK(catalog.resolve("tensorflow/1.x") == "tensorflow/1.15.5");
}

TEST_CASE("the bare name moves to another series only on request") {
    auto catalog = catalog_of({build_of("1.12.3", "avx"), build_of("2.19.1", "avx")});
    promote_in(catalog, {"tensorflow/2.19.1"}, {});
    CHECK(catalog.resolve("tensorflow") == "tensorflow/1.12.3");
    promote_in(catalog, {.module = "tensorflow/2.19.1", .is_default = true}, {});
    CHECK(catalog.resolve("tensorflow") == "tensorflow/2.19.1");
}

TEST_CASE("whatever else is done to a package, its default stays with its series") {
    CHECK(rc::check([] {
        const Strings versions{"1.12.3", "1.15.5", "2.18.0", "2.19.1"};
        auto catalog = catalog_of({build_of("1.12.3", "avx")});
        for (int steps = *rc::gen::inRange(1, 20); steps > 0; --steps) {
            auto build = build_of(*rc::gen::elementOf(versions), "avx");
            const auto before = catalog;
            const auto action = *rc::gen::inRange(0, 3);
            if (action == 0) {
                build.is_hidden = *rc::gen::arbitrary<bool>();
                catalog.publish(build);
            } else if (action == 1 &&
                       std::ranges::count(catalog.builds, false, &PublishedBuild::is_hidden) > 1) {
                catalog.retire(build.name.module(), steps);
            } else if (!catalog.builds_with_retired(build.name.module()).empty()) {
                promote_in(catalog, {build.name.version_module()}, {});
                RC_ASSERT(catalog.is_released(build.name.module()));
            }
            RC_ASSERT(catalog.default_of("tensorflow")->name == "1.x");
            if (catalog.aliases() != before.aliases())
                RC_ASSERT(!changes_between(before, catalog).empty());
        }
    }));
}

TEST_CASE("a job's script names a module only where it loads one") {
    const Strings names{"tensorflow", "tensorflow/2.19.1"};
    const auto loads = [&](const char* script) {
        return QueuedJob{"1", "a", "pending", modules_in_script(script)}.loads_one_of(names);
    };
    CHECK(loads("module purge && module load gcc 'tensorflow/2.19.1' || exit"));
    CHECK(loads("ml \\\n  tensorflow/2.19"));
    CHECK(loads("srun tfhpc run --module=tensorflow python a.py"));
    CHECK_FALSE(loads("module load tensorflow/2.1\npython -c 'import tensorflow'"));
    CHECK_FALSE(loads("# module load tensorflow"));
}

TEST_CASE("doctor offers to edit the file that is wrong, whatever its path holds") {
    const TemporaryDirectory top;
    const SiteLayout layout{top.path() / "a: b"};
    write_atomically(layout.config_file(), "schedular = 1\n");
    const auto found = examine_site(
        layout, [&] { return site_at(layout.root); }, false);
    REQUIRE(found.size() == 1);
    CHECK(found[0].command == "${EDITOR:-vi} '" + layout.config_file().string() + "'");
}

}  // namespace tfhpc::testing
