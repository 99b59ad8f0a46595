/* A process has one tracer at most. Debuggers and LeakSanitizer need to be that one. */

static char start[1 << 21];

static size_t read_start(const char *path)
{
    int file = open(path, O_RDONLY);
    ssize_t size = file < 0 ? 0 : read(file, start, sizeof start - 1);

    close(file);
    start[size < 0 ? 0 : size] = 0;
    return size < 0 ? 0 : size;
}

static int preloads_a_sanitizer(pid_t pid)
{
    char path[64], *preload;

    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    preload = memmem(start, read_start(path), "LD_PRELOAD=", 11);
    return preload && (strstr(preload, "asan") || strstr(preload, "lsan"));
}

static int calls_ptrace(const char *program)
{
    static struct stat harmless[256];
    struct stat now, *known;
    size_t size;

    if (stat(program, &now))
        return 0;
    known = &harmless[now.st_ino % 256];
    if (known->st_ino == now.st_ino && known->st_size == now.st_size)
        return 0;
    size = read_start(program);
    if (memmem(start, size, "\0ptrace\0", 8) || memmem(start, size, "__asan_init", 11) ||
        memmem(start, size, "__lsan_", 7) || memmem(start, size, "liblsan.so", 10))
        return 1;
    *known = now;
    return 0;
}
