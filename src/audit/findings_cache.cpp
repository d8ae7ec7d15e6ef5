#include "audit/findings_cache.hpp"

#include <Zydis/Zydis.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <libdeflate.h>
#include <openssl/evp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <random>

#include "support/parallel.hpp"

// The file is a line with a checksum of the rest, a line with the secret, and then a line for each
// answer, the last used first: its key, a blank, and JSON.
namespace tfhpc {
namespace {

constexpr std::size_t key_size = 32;

const unsigned char* unsigned_bytes(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

/// The first half of a SHA-256, in hexadecimal. Empty if OpenSSL has none.
std::string short_sha256(std::string_view text) {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
        return "";
    return fmt::format("{:02x}", fmt::join(std::span(digest).first(key_size / 2), ""));
}

/// GMAC is several times as fast as SHA-256, which is slower than decoding on many CPUs. Files
/// cannot be made to collide by someone who sees neither the secret nor the digests.
std::string gmac(const std::string& secret, Bytes bytes) {
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(
        EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
    auto* const context = owner.get();
    std::array<unsigned char, 16> nothing{};
    std::string tag(16, '\0');
    int size = 0;
    const bool has_worked = context != nullptr &&
                            EVP_EncryptInit_ex(context, EVP_aes_256_gcm(), nullptr,
                                               unsigned_bytes(secret), nothing.data()) == 1 &&
                            EVP_EncryptUpdate(context, nullptr, &size, bytes.data(),
                                              static_cast<int>(bytes.size())) == 1 &&
                            EVP_EncryptFinal_ex(context, nothing.data(), &size) == 1 &&
                            EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, 16, tag.data()) == 1;
    return has_worked ? tag : "";
}

std::string heading_for(std::string_view body) {
    return fmt::format("tfhpc-findings-1 {:08x}\n", libdeflate_crc32(0, body.data(), body.size()));
}

/// What follows the heading. Empty if the file is damaged, or if anyone else could read or write
/// it.
std::string body_in(const fs::path& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    struct stat status {};
    if (::fstat(file.get(), &status) != 0 || status.st_uid != ::geteuid() ||
        (status.st_mode & (S_IRWXG | S_IRWXO)) != 0 ||
        status.st_size > static_cast<off_t>(FindingsCache::largest))
        return "";
    std::string text(static_cast<std::size_t>(status.st_size), '\0');
    const auto start = heading_for("").size();
    if (::read(file.get(), text.data(), text.size()) != status.st_size ||
        text.size() <= start + key_size ||
        !text.starts_with(heading_for(std::string_view(text).substr(start))))
        return "";
    return text.erase(0, start);
}

/// Passes the key and the answer of each line after the secret's.
void for_each_answer(std::string_view body,
                     const std::function<void(std::string_view, std::string_view)>& take) {
    for (std::size_t at = key_size + 1, end = 0;
         (end = body.find('\n', at + key_size + 1)) != std::string_view::npos; at = end + 1)
        take(body.substr(at, key_size), body.substr(at + key_size + 1, end - at - key_size - 1));
}

/// Makes the directory and its parent, but never a home, and nothing in another user's: sudo may
/// have left HOME as it was.
bool make_own_directory(const fs::path& directory) {
    const auto owner_of = [](const fs::path& path) {
        struct stat status {};
        return ::stat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
    };
    for (const auto& path : {directory.parent_path(), directory}) {
        const auto owner = owner_of(path.parent_path());
        if (owner == ::geteuid() || owner == 0U) ::mkdir(path.c_str(), 0700);
    }
    return owner_of(directory) == ::geteuid();
}

/// Whether each change to a file gives it a new ctime, which no user can set back. That is not so
/// in an image, which may be made again with the same times, nor under FUSE or in tmpfs.
bool has_a_true_ctime(const Descriptor& file) {
    constexpr std::array<std::uint32_t, 4> ext4_xfs_btrfs_zfs{0xEF53, 0x58465342, 0x9123683E,
                                                              0x2FC12FC1};
    constexpr std::array<std::uint32_t, 5> nfs_lustre_gpfs_beegfs_ceph{
        0x6969, 0x0BD00BD0, 0x47504653, 0x19830326, 0x00C36400};
    struct statfs system {};
    if (::fstatfs(file.get(), &system) != 0) return false;
    const auto type = static_cast<std::uint32_t>(system.f_type);
    return contains(nfs_lustre_gpfs_beegfs_ceph, type) ||
           (contains(ext4_xfs_btrfs_zfs, type) && (system.f_flags & ST_RDONLY) == 0);
}

/// Whether another change could still get the same ctime. Lustre's clock ticks once a second.
bool is_young(const FileStamp& stamp) {
    using namespace std::chrono_literals;
    const auto tick = stamp.changed % 1s == 0s ? 2000ms : 100ms;
    return stamp.changed + tick > std::chrono::system_clock::now().time_since_epoch();
}

std::shared_ptr<Descriptor> open_shared(const fs::path& path) {
    return std::make_shared<Descriptor>(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace

FindingsCache::FindingsCache(const fs::path& directory) : file_(directory / "findings") {
    if (!directory.is_absolute() || !make_own_directory(directory)) return;
    stored_ = body_in(file_);
    if (stored_.empty() && ::access(directory.c_str(), W_OK) != 0) return;
    secret_ = stored_.substr(0, key_size);
    for (std::random_device random; secret_.size() < key_size;)
        secret_ += fmt::format("{:08x}", random());
    for_each_answer(stored_, [&](auto key, auto answer) { known_.emplace(key, answer); });
    is_on_ = !short_sha256("").empty();
    // The tables of instructions are in this program and in Zydis. A site's tables apply later.
    const fs::path self = "/proc/self/exe";
    program_ = identity_of(self, stamp_of(*open_shared(self))) + std::to_string(ZydisGetVersion());
}

std::string FindingsCache::digest_of(const ByteSource& source, std::uint64_t size) {
    constexpr std::uint64_t step = 8 * mebibyte;
    Strings tags((size + step - 1) / step);
    for_each_in_parallel(
        tags.size(), [&](std::size_t i) { tags[i] = gmac(secret_, source(i * step, step).bytes); });
    auto digest = short_sha256(join(tags, ""));
    if (digest.empty() || contains(tags, "")) is_on_ = false;
    return digest;
}

std::string FindingsCache::identity_of(Bytes bytes) {
    const auto source = [&](std::uint64_t offset, std::uint64_t size) {
        return Piece{bytes.subspan(offset, std::min(size, bytes.size() - offset)), nullptr};
    };
    return is_on_ ? digest_of(source, bytes.size()) : "";
}

std::string FindingsCache::identity_of(const fs::path& path, const FileStamp& stamp) {
    if (!is_on_) return "";
    const auto file = open_shared(path);
    if (!*file || stamp_of(*file) != stamp) is_on_ = false;
    if (!is_on_) return "";
    // Reading a large file takes seconds on a shared file system, so its digest is kept too.
    const bool young = is_young(stamp);
    const bool trusts_stamp = !young && has_a_true_ctime(*file);
    const auto key =
        key_of({path, fmt::format("{} {} {} {} {}", stamp.device, stamp.inode, stamp.size,
                                  stamp.modified.count(), stamp.changed.count())},
               "");
    const auto known = trusts_stamp ? find(key) : std::nullopt;
    const auto digest =
        known ? known->substr(1, key_size) : digest_of(bytes_of_file(file, path), stamp.size);
    if (trusts_stamp && !known) keep(key, digest);
    const std::lock_guard lock(mutex_);
    identified_.push_back({path, stamp, young ? digest : ""});
    return digest + ' ' + std::to_string(stamp.owner);
}

std::string FindingsCache::key_of(const Strings& question, const std::string& program) const {
    auto text = program;
    for (const auto& part : question) text += '\0' + part;
    return is_on_ ? short_sha256(text) : "";
}

std::optional<std::string> FindingsCache::find(const std::string& key) {
    if (!is_on_) return std::nullopt;
    const std::lock_guard lock(mutex_);
    if (const auto old = known_.find(key); old != known_.end()) used_.emplace(key, old->second);
    const auto used = used_.find(key);
    return used == used_.end() ? std::nullopt : std::optional(used->second);
}

void FindingsCache::keep(const std::string& key, const Json& answer) {
    if (!is_on_ || key.empty()) return;
    try {
        auto text = answer.dump();
        const std::lock_guard lock(mutex_);
        used_[key] = std::move(text);
        has_learned_ = true;
    } catch (const Json::type_error&) {
        // A symbol's name is not UTF-8, so this file is decoded each time.
    }
}

bool FindingsCache::is_unchanged(const Identified& file) {
    const auto now = open_shared(file.path);
    return stamp_of(*now) == file.stamp &&
           (file.digest_if_young.empty() ||
            file.digest_if_young == digest_of(bytes_of_file(now, file.path), file.stamp.size));
}

void FindingsCache::save() {
    if (!is_on_ || !has_learned_ ||
        !std::ranges::all_of(identified_, [&](const auto& file) { return is_unchanged(file); }))
        return;
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_FSIZE, &limit);  // to write past it would end this process
    const auto room = std::min<std::size_t>(largest, limit.rlim_cur);
    const auto heading_size = heading_for("").size();
    auto body = secret_ + '\n';
    if (heading_size + body.size() > room) return;
    const auto add = [&](std::string_view key, std::string_view answer) {
        if (heading_size + body.size() + key.size() + answer.size() + 2 <= room)
            body.append(key).append(" ").append(answer).append("\n");
    };
    for (const auto& [key, answer] : used_) add(key, answer);
    // Another audit may have saved meanwhile.
    const auto latest = body_in(file_);
    for_each_answer(latest.starts_with(secret_) ? latest : stored_, [&](auto key, auto answer) {
        if (!used_.contains(std::string(key))) add(key, answer);
    });
    // With one name for all writers, those that are killed leave one file at most. If two meet, the
    // checksum shows what is not whole.
    const auto temporary = file_.native() + ".new";
    ::unlink(temporary.c_str());
    const Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file && (!write_all(file.get(), heading_for(body) + body) ||
                 ::rename(temporary.c_str(), file_.c_str()) != 0))
        ::unlink(temporary.c_str());
}

}  // namespace tfhpc
