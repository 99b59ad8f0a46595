#include "system.h"

#include <stddef.h>

const struct system this_system = {SYSTEM_NAME, {SYSTEM_GPUS}, {SYSTEM_HCAS}};
