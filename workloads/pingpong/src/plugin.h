/* With CUDA_LINK=dso the cuda layer is a file beside the program, loaded on first use. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "layer.h"

const struct layer *load_cuda_plugin(void);

#endif
