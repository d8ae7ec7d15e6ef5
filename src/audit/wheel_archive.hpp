#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "audit/memory.hpp"

struct zip;

namespace tfhpc {

constexpr std::uint64_t largest_unpacked_wheel = std::uint64_t{16} << 30U;
constexpr std::uint64_t most_wheel_members = 500'000;

/// A zip file, checked against the limits above and for members that would escape their directory.
/// It is thread-safe. Each function throws InputError for a damaged archive.
class WheelArchive {
public:
    struct Member {
        std::uint64_t index = 0;
        std::string name;
        std::uint64_t size = 0;
        bool executable = false;
        std::uint64_t deflated_size = 0;  ///< 0 if the member is not deflated
        std::uint32_t crc = 0;
    };

    explicit WheelArchive(const fs::path& path);

    [[nodiscard]] const std::vector<Member>& members() const { return members_; }

    /// Passes a member's bytes to `take` in blocks, and never more than its header declares.
    void read(const Member& member, const std::function<void(std::string_view)>& take) const;

    [[nodiscard]] std::string text_of(const Member& member) const;
    [[nodiscard]] bool starts_with(const Member& member, std::string_view start) const;

    struct Unpacked {
        std::shared_ptr<char> bytes;
        Piece stored;  ///< the same or, which is less to digest, as the archive has it
    };
    /// A member's whole content. Null once 512 MiB are unpacked in all, or less under a limit.
    [[nodiscard]] Unpacked unpack(const Member& member) const;

    /// Writes a member to a file, and makes the directories above that.
    void extract(const Member& member, const fs::path& path) const;

    [[noreturn]] void refuse(const std::string& why) const;

private:
    [[nodiscard]] Member describe(std::uint64_t index) const;
    void stream(const Member& member, const std::function<void(std::string_view)>& take) const;
    Piece inflate_whole(const Member& member, char* plain) const;

    fs::path path_;
    std::shared_ptr<zip> zip_;
    std::vector<Member> members_;
    mutable std::mutex mutex_;
    mutable std::atomic<std::uint64_t> unpacked_ = 0;
};

}  // namespace tfhpc
