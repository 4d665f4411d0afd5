#include "nvidia_layout.h"

#include "nvidia/driver_types.h"

const measurement our_layout[] = {MEASUREMENTS};
