#ifndef TESTS_DROPIN_CXX_TESTING_HPP
#define TESTS_DROPIN_CXX_TESTING_HPP

#include <exception>
#include <string>

#include "support/testing.h"

template <typename Call>
void assert_throws(Call call, const char *text) {
    std::string message = "nothing";
    try {
        call();
    } catch (const std::exception &error) {
        message = error.what();
    }
    if (message.find(text) == std::string::npos) {
        fail_msg("threw %s, want \"%s\"", message.c_str(), text);
    }
}

#endif
