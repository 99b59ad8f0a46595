#include "plugin.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "failure.h"

#define QUOTED(name) #name
#define NAME_OF(symbol) QUOTED(symbol)

const struct layer *load_cuda_plugin(void)
{
    char program[PATH_MAX], path[PATH_MAX + 32];
    if (!realpath("/proc/self/exe", program))
        fail("cannot find this program's folder, which holds the cuda layer: %m");
    snprintf(path, sizeof path, "%s/pingpong-cuda.so", dirname(program));

    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin)
        fail("the cuda layer needs pingpong-cuda.so beside the program, and the CUDA runtime on "
             "the library path: %s", dlerror());
    const struct layer *layer = dlsym(plugin, NAME_OF(CUDA_LAYER));
    if (!layer)
        fail("%s belongs to another version of this program: %s", path, dlerror());
    return layer;
}
