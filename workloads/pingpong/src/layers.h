/* The layers and kinds of memory in this build, by name. */
#ifndef LAYERS_H
#define LAYERS_H

#include "layer.h"

void list_layers(void);

/* Both end the run if what is named was not built, cannot be loaded, or does not fit. */
const struct layer *find_layer(const char *name);
const struct memory *find_memory(const struct layer *layer, const char *name);

#endif
