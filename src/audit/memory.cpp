#include "audit/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace tfhpc {
namespace {

/// A process may have only some 65,000 mappings, and a small piece is quicker to copy.
constexpr std::size_t smallest_mapped = mebibyte / 16;

Piece copy_piece(int file, std::uint64_t offset, std::size_t size) {
    const auto copy = std::make_shared<std::vector<std::uint8_t>>(size);
    const auto got = ::pread(file, copy->data(), size, static_cast<off_t>(offset));
    return got == static_cast<ssize_t>(size) ? Piece{*copy, copy} : Piece{};
}

Piece map_piece(int file, std::uint64_t offset, std::size_t size) {
    const auto before = offset % static_cast<std::uint64_t>(::getpagesize());
    const auto length = before + size;
    void* const start =
        ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file, static_cast<off_t>(offset - before));
    if (start == MAP_FAILED) return {};
    return {{static_cast<const std::uint8_t*>(start) + before, size},
            std::shared_ptr<void>(start, [length](void* pages) { ::munmap(pages, length); })};
}

}  // namespace

ByteSource bytes_of_file(const std::shared_ptr<Descriptor>& file, const fs::path& path) {
    return [file, path, end = stamp_of(*file).size](std::uint64_t offset, std::uint64_t size) {
        if (offset >= end || size == 0) return Piece{};
        size = std::min(size, end - offset);
        auto piece = (size < smallest_mapped ? copy_piece : map_piece)(file->get(), offset, size);
        if (piece.owner) return piece;
        throw_if_out_of_memory();
        throw_system_error("read", path);
    };
}

ByteSource bytes_in_memory(const std::shared_ptr<char>& bytes, std::size_t size) {
    return [bytes, end = size](std::uint64_t offset, std::uint64_t wanted) {
        if (offset >= end) return Piece{};
        const auto* const start = reinterpret_cast<const std::uint8_t*>(bytes.get());
        return Piece{{start + offset, std::min(wanted, end - offset)}, bytes};
    };
}

FileStamp stamp_of(const Descriptor& file) {
    struct stat status {};
    if (::fstat(file.get(), &status) != 0) return {};
    const auto time = [](const timespec& when) {
        // Nanoseconds overflow after 292 years.
        return std::chrono::seconds(when.tv_sec % 9'000'000'000) +
               std::chrono::nanoseconds(when.tv_nsec);
    };
    return {status.st_dev, status.st_ino,        static_cast<std::uint64_t>(status.st_size),
            status.st_uid, time(status.st_mtim), time(status.st_ctim)};
}

std::optional<std::uint64_t> memory_limit() {
    rlimit space{RLIM_INFINITY, RLIM_INFINITY};
    auto data = space;
    ::getrlimit(RLIMIT_AS, &space);
    ::getrlimit(RLIMIT_DATA, &data);
    const auto least = std::min(space.rlim_cur, data.rlim_cur);
    return least == RLIM_INFINITY ? std::nullopt : std::optional(least);
}

void throw_if_out_of_memory() {
    if (errno == ENOMEM) throw std::bad_alloc();
}

Error out_of_memory(const fs::path& subject) {
    const auto cause = "there is too little memory to read the code of " + subject.string();
    const auto limit = memory_limit();
    if (!limit) return Error(cause, "Run this in a job, or on a machine with more memory.");
    return Error(fmt::format("{}: this process is limited to {} MiB", cause, *limit / mebibyte),
                 "Raise the limit that `ulimit -v` or `ulimit -d` shows, or run this in a job.");
}

}  // namespace tfhpc
