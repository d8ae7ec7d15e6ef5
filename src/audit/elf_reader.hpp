#pragma once

#include "audit/elf_image.hpp"

namespace tfhpc {

bool starts_like_elf(const fs::path& path);

/// `code` also gives the relocations and the sections, which library search does not need.
enum class Reading { links, code };

/// Returns nothing unless the file is a program or a shared library. Throws InputError for a
/// malformed file, calling it `shown`.
std::optional<ElfImage> read_elf(const fs::path& path, const std::string& shown, Reading reading);

/// Reads an ELF file from memory, with `Reading::code`.
std::optional<ElfImage> read_elf(const std::shared_ptr<char>& bytes, std::size_t size,
                                 const std::string& shown);

}  // namespace tfhpc
