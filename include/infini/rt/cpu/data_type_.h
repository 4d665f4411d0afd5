// The CPU's element types are TypeMap's defaults.
#include "../cxx/data_type.hpp"
