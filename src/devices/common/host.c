#include "host.h"

const infinirtHost_t *plugin_host;
