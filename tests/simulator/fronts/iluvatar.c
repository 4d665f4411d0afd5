/* The export that gives away Iluvatar's libcuda.so.1, from CoreX 4.5 on. */
#include "core/sim.h"

SIM_EXPORT int ixdrvInit(unsigned flags) {
    SIM_RUN(status, SIM_ANY_TIME, IF_VALID(!flags, sim_init()));
    return (int)status;
}
