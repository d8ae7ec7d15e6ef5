#pragma once

#include <string>

#include "audit/wheel_archive.hpp"
#include "support/text.hpp"

namespace tfhpc {

/// What a wheel says about itself.
struct WheelInfo {
    std::string name;
    std::string version;
    std::string python_tag;  ///< of its first tag: cp36
    Strings tags;            ///< cp36-cp36m-linux_x86_64
    Strings dependencies{};  ///< as in numpy (>=1.13.3)

    /// Whether an interpreter with this ABI (cp27mu, cp312) can import it.
    [[nodiscard]] bool suits(const std::string& abi) const;
};

/// Throws InputError for a file that is not a wheel.
WheelInfo read_wheel(const fs::path& wheel);
WheelInfo read_wheel(const WheelArchive& archive);

/// False for a file whose name says that it is source, a header or the like.
bool may_be_code(std::string_view name);

/// Passes on each importable ELF file with its installed name, from several threads at once.
void for_each_elf_file(const WheelArchive& archive,
                       const std::function<void(const fs::path&, const Unpacked&)>& take);

/// No more of a Python file is read.
constexpr std::size_t largest_source = 16 * mebibyte;

/// Passes on the installed name of each Python file, and a way to read it while `archive` lasts.
void for_each_source(
    const WheelArchive& archive,
    const std::function<void(const fs::path&, std::function<std::string()>)>& take);

/// Unpacks a wheel's importable files into `directory`, as pip would into site-packages.
/// Throws InputError for a damaged wheel, one past the limits, or a member that would leave
/// `directory`.
void install_wheel(const fs::path& wheel, const fs::path& directory);

/// The first installed file that is missing, or no longer as the wheel has it.
std::optional<fs::path> first_changed_file(const fs::path& wheel, const fs::path& directory);

/// The value of each `Name: value` line of a package's METADATA or PKG-INFO text.
Strings metadata_fields(std::string_view text, std::string_view name);

/// The first of those.
std::string metadata_field(std::string_view text, std::string_view name);

}  // namespace tfhpc
