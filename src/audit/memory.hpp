#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "support/error.hpp"
#include "support/files.hpp"

// Login nodes limit a process's address space to less than some libraries' size, and a mapped file
// counts against that. So the audit holds only the piece of a file that it is working on.
namespace tfhpc {

using Bytes = std::span<const std::uint8_t>;

/// Part of a file. `bytes` stays valid for as long as a copy of this lives.
struct Piece {
    Bytes bytes;
    std::shared_ptr<const void> owner;
};

/// Gives the piece of a file at an offset, cut short at the file's end. It is thread-safe.
using ByteSource = std::function<Piece(std::uint64_t offset, std::uint64_t size)>;

ByteSource bytes_of_file(const std::shared_ptr<Descriptor>& file, const fs::path& path);
ByteSource bytes_in_memory(const std::shared_ptr<char>& bytes, std::size_t size);

/// What tells one file from another, and from itself before a change.
struct FileStamp {
    std::uint64_t device = 0, inode = 0, size = 0, owner = 0;
    std::chrono::nanoseconds modified{}, changed{};

    bool operator==(const FileStamp&) const = default;
};

/// All zeros if the file is not open.
FileStamp stamp_of(const Descriptor& file);

/// What `ulimit -v` or `ulimit -d` allows, in bytes.
std::optional<std::uint64_t> memory_limit();

/// Throws std::bad_alloc if that is why a C library has just failed.
void throw_if_out_of_memory();

/// What to tell a user in place of std::bad_alloc.
Error out_of_memory(const fs::path& subject);

}  // namespace tfhpc
