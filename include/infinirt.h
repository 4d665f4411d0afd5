/* InfiniCore's name for the C API, for code that has no copy of that header. No other header of
 * ours includes this one, so InfiniCore's may replace it in a shared prefix. */
#include "infini/rt/c_api.h"
