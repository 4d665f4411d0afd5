// A constexpr look-up table, and how this layer reports a caller's mistake.
#ifndef INFINI_RT_CXX_TABLE_HPP
#define INFINI_RT_CXX_TABLE_HPP

#include <cstddef>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace infini::rt::detail {

// For InfiniRT's signatures that have no room for a status.
template <typename Exception>
[[noreturn]] void Throw([[maybe_unused]] const std::string &message) {
#ifdef __cpp_exceptions
    throw Exception("infini::rt: " + message);
#else
    std::abort();
#endif
}

// One column of `rows`, looked up by another.
template <typename Row, std::size_t kRows, typename Key, typename Value>
class Table {
    using KeyColumn = Key Row::*;
    using ValueColumn = Value Row::*;

  public:
    constexpr Table(const char *what, const Row (&rows)[kRows], Key Row::*key, Value Row::*value)
        : what_(what), rows_(rows), key_(key), value_(value) {}

    // Throws std::out_of_range for an unknown key.
    constexpr Value at(Key key) const {
        for (std::size_t i = 0; i < kRows; ++i) {
            if (rows_[i].*key_ == key) {
                return rows_[i].*value_;
            }
        }
        return Unknown(key);
    }

  private:
    [[noreturn]] Value Unknown(Key key) const {
        std::string message = std::string("unknown ") + what_ + " ";
        if constexpr (std::is_enum_v<Key>) {
            Throw<std::out_of_range>(message + std::to_string(static_cast<int>(key)));
        } else {
            Throw<std::out_of_range>(message + '"' + std::string(key) + '"');
        }
    }

    const char *what_;
    const Row *rows_;
    KeyColumn key_;
    ValueColumn value_;
};

} // namespace infini::rt::detail

#endif
