#include "audit/audit.hpp"

#include "audit/python_source.hpp"
#include "support/process.hpp"
#include "testing.hpp"

namespace tfhpc::testing {
namespace {

/// The names that a module loads, each optional one with a question mark.
std::string loads(std::string_view source) {
    Strings names;
    for (const auto& load : loads_of(source))
        names.push_back(load.name + (load.is_optional ? "?" : ""));
    return join(names, " ");
}

/// An environment whose packages each import one extension.
class Packages {
public:
    Packages() { write_atomically(top_.path() / "python", "not machine code"); }

    /// The extension links `library`, which is not in the environment.
    void add(const std::string& name, const std::string& library, const std::string& imports = "") {
        const auto package = top_.path() / "site-packages" / name;
        write_atomically(package / "__init__.py", "from . import _main\n" + imports);
        compile(top_.path() / library, {"-Wl,-soname," + library});
        compile(package / "_main.so", {"-Wl,--no-as-needed", top_.path() / library});
    }

    [[nodiscard]] Audit audit(const Strings& imports) const {
        const Base base{top_.path(), top_.path() / "python", "cp311",
                        top_.path() / "site-packages"};
        return audit_base({.base = base, .imports = imports});
    }

private:
    static void compile(const fs::path& path, const Strings& flags) {
        Strings command{"cc", "-shared", "-o", path, "-x", "c", "-", "-x", "none"};
        command.insert(command.end(), flags.begin(), flags.end());
        REQUIRE(run_program({command, Environment::of_this_process()}, "int x;").status == 0);
    }

    TemporaryDirectory top_;
};

}  // namespace

TEST_CASE("imports are read in each of their forms") {
    CHECK(loads("import a.b as c, d") == "a.b d");
    CHECK(loads("from ..a import (b as c,\n  d)") == "..a ..a.b ..a.d");
    CHECK(loads("from . import \\\r\n  a\r\nimport b\r\n") == ". .a b");
    CHECK(loads("\xEF\xBB\xBFimport a; import b  # import c") == "a b");
    CHECK(loads("x = {1: '\\'#('}\nif x: import a\nelse: import b") == "a b");
    CHECK(loads("if __name__ == '__main__':\n\timport a\nimport b") == "b");
    CHECK(loads("try:\n  import a\n# why\n\nexcept:\n  import b\nimport c") == "a? b c");
}

TEST_CASE("a module that is cut short anywhere, or calls itself, is still read") {
    const std::string source =
        "import a\ndef f():\n  f()\n  '''x\\''''\ntry: f(\"b.so\")\nexcept E: raise\nfrom c \\\n";
    for (std::size_t size = source.find('\n'); size <= source.size(); ++size)
        CHECK(loads(source.substr(0, size)).starts_with("a"));
}

TEST_CASE("only what the served package loads can make it fail") {
    Packages packages;
    packages.add("served", "libm.so.6");
    packages.add("broken", "libabsent.so");
    packages.add("gpu", "libcuda.so.1");
    packages.add("dependent", "libm.so.6", "import broken, gpu");

    const auto served = packages.audit({"served"});
    CHECK(served.needs.faults.empty());
    CHECK_FALSE(served.needs.needs_driver);
    CHECK(join(served.notes, "\n") == Mentions{"broken/_main.so needs libabsent.so"});
    CHECK(join(served.notes, "\n") == Mentions{"gpu/_main.so needs NVIDIA's driver"});

    for (const auto& imports : {Strings{"dependent"}, Strings{"broken", "gpu"}, Strings{}}) {
        const auto needs = packages.audit(imports).needs;
        CHECK(join(needs.faults, "\n") == Mentions{"libabsent.so"});
        CHECK(needs.needs_driver);
    }
}

}  // namespace tfhpc::testing
