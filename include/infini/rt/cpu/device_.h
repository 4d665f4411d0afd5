// The CPU is always enabled.
#include "../cxx/device.hpp"
