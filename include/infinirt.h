/* The C API under the name that InfiniCore gives its header, for code that includes <infinirt.h>.
 * No other header of ours includes this one, so InfiniCore's may overwrite it in a shared prefix.
 */
#include "infini/rt/c_api.h"
