/* What MPI does for the program besides moving payloads. */
#ifndef LAYER_MPI_H
#define LAYER_MPI_H

#include <stddef.h>

/* Returns this process's rank. */
int mpi_start(void);
/* Does nothing if MPI was not started. */
void mpi_stop(void);

void mpi_tell(const void *data, size_t bytes);
void mpi_hear(void *data, size_t bytes);
void mpi_require_cuda_support(void);

#endif
