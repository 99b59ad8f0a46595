/* libpsm2 starts only where /dev/hfi1_0 exists, even for shared memory, which never opens it. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int stat(const char *path, struct stat *facts) {
    return fstatat(AT_FDCWD, strcmp(path, "/dev/hfi1_0") ? path : "/dev/null", facts, 0);
}
