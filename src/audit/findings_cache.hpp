#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "audit/memory.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace tfhpc {

/// What this user's earlier audits found in files, so that no file is decoded twice.
///
/// An answer is filed under this program's content and the *identity* of each file that it came
/// from: a digest of its bytes, and its owner. So whoever can change a file while it is read can
/// affect answers only about files of the same owner. No trouble with the cache is an error: the
/// work is then done again. All but `save` is thread-safe.
class FindingsCache {
public:
    static constexpr std::size_t largest = 8 * mebibyte;

    /// Without a directory that is this user's own, nothing is kept.
    explicit FindingsCache(const fs::path& directory);

    /// `stamp` is that of the file when the audit first opened it.
    std::string identity_of(const fs::path& path, const FileStamp& stamp);
    std::string identity_of(Bytes bytes);

    /// What `work` returns, or returned before. `question` must name all that it depends on.
    template <class Work>
    auto recall(const Strings& question, Work work) {
        const auto key = key_of(question, program_);
        if (const auto known = find(key))
            return Json::parse(*known).template get<std::invoke_result_t<Work>>();
        auto answer = work();
        keep(key, answer);
        return answer;
    }

    /// Stores the new answers, unless a file has changed since it was opened.
    void save();

private:
    struct Identified {
        fs::path path;
        FileStamp stamp;
        std::string digest_if_young;  ///< its stamp may not show the next change
    };

    [[nodiscard]] std::string key_of(const Strings& question, const std::string& program) const;
    std::optional<std::string> find(const std::string& key);
    void keep(const std::string& key, const Json& answer);
    std::string digest_of(const ByteSource& source, std::uint64_t size);
    bool is_unchanged(const Identified& file);

    fs::path file_;
    std::atomic<bool> is_on_ = false;
    std::string secret_;  ///< the key of the digests, so that nobody can make two files collide
    std::string program_;
    std::string stored_;
    std::unordered_map<std::string_view, std::string_view> known_;  ///< in `stored_`

    std::mutex mutex_;
    std::map<std::string, std::string> used_;  ///< the answers of this audit, old and new
    std::vector<Identified> identified_;
    bool has_learned_ = false;
};

}  // namespace tfhpc
