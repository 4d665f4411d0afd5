// What CUDA's driver calls read out of a module's image, and the C API does not tell.
#ifndef INFINI_RT_CXX_CUDA_IMAGE_HPP
#define INFINI_RT_CXX_CUDA_IMAGE_HPP

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace infini::rt::detail {

// A cubin, a fat binary, or PTX with a terminator. Like CUDA, this trusts the image's own sizes.
class CudaImage {
  public:
    explicit CudaImage(const void *start) : start_(static_cast<const char *>(start)) {}

    std::size_t Size() const {
        if (IsFatBinary()) {
            return Number(6, 2) + Number(8, 8); // its header, and what follows
        }
        if (!IsCubin()) {
            return std::strlen(start_);
        }
        const std::size_t program_headers_end = Number(32, 8) + Number(54, 2) * Number(56, 2);
        std::size_t end = std::max(program_headers_end, SectionHeader(SectionCount()));
        for (std::size_t i = 0; i < SectionCount(); ++i) {
            const Section section = SectionAt(i);
            end = std::max(end, section.is_stored ? section.offset + section.size : 0);
        }
        return end;
    }

    // Nothing if only the driver can know, once it has compiled or chosen the code.
    std::optional<int> StaticSharedBytes(const std::string &kernel) const {
        if (!IsCubin()) {
            return IsFatBinary() || DeclaresShared() ? std::nullopt : std::optional(0);
        }
        const std::size_t size = SectionSize(".nv.shared." + kernel).value_or(0);
        // From sm_90 on the section starts with 1 KiB that is the system's, not the kernel's.
        const std::size_t reserved = SectionSize(".nv.shared.reserved.0") ? 1024 : 0;
        return static_cast<int>(size - std::min(size, reserved));
    }

  private:
    struct Section {
        std::size_t name, offset, size;
        bool is_stored;
    };

    bool IsCubin() const { return std::strncmp(start_, "\177ELF\2", 5) == 0; }
    bool IsFatBinary() const { return std::strncmp(start_, "\x50\xed\x55\xba", 4) == 0; }

    std::size_t Number(std::size_t offset, std::size_t bytes) const {
        std::uint64_t value = 0;
        std::memcpy(&value, start_ + offset, bytes);
        return value;
    }

    // The offsets are ELF64's. <elf.h> would put thousands of macros into the caller's code.
    std::size_t SectionCount() const { return Number(60, 2); }
    std::size_t SectionHeader(std::size_t i) const { return Number(40, 8) + i * Number(58, 2); }
    Section SectionAt(std::size_t i) const {
        constexpr std::size_t kNoBits = 8;
        const std::size_t at = SectionHeader(i);
        return {Number(at, 4), Number(at + 24, 8), Number(at + 32, 8),
                Number(at + 4, 4) != kNoBits};
    }
    std::optional<std::size_t> SectionSize(const std::string &name) const {
        const char *names = start_ + SectionAt(Number(62, 2)).offset;
        for (std::size_t i = 0; i < SectionCount(); ++i) {
            if (name == names + SectionAt(i).name) {
                return SectionAt(i).size;
            }
        }
        return std::nullopt;
    }

    // Whether PTX has ".shared" as a word, other than in dynamic memory's ".extern .shared".
    bool DeclaresShared() const {
        for (const char *at = start_; (at = std::strstr(at, ".shared")); ++at) {
            const std::string_view before(start_, at - start_);
            const bool is_suffix = !before.empty() && std::isalnum(before.back() & 0xff);
            if (!is_suffix && before.substr(before.size() - std::min<std::size_t>(
                                                                before.size(), 8)) != ".extern ") {
                return true;
            }
        }
        return false;
    }

    const char *start_;
};

} // namespace infini::rt::detail

#endif
