// The CPU is always enabled.
#include "../cxx/switches.hpp"
