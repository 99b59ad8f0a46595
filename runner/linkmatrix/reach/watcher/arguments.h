/* Gives more arguments to a traced process that has just been executed, and has not yet run.
 *
 * Its stack then holds argc and three lists that each end with a zero: the arguments, the
 * environment, and the auxiliary vector. They are written again lower down, below the new words.
 */
#include <elf.h>
#include <sys/uio.h>

#if defined __x86_64__
#define STACK_POINTER 19
#elif defined __aarch64__
#define STACK_POINTER 31
#elif defined __powerpc64__
#define STACK_POINTER 1
#else
#define STACK_POINTER (-1)
#endif

#define WORD ((long)sizeof(long))

static long peek(pid_t pid, long address)
{
    return ptrace(PTRACE_PEEKDATA, pid, address, 0L);
}

static long push(pid_t pid, long address, long word)
{
    ptrace(PTRACE_POKEDATA, pid, address, word);
    return address + WORD;
}

/* `text` holds `size` bytes: the arguments, each ended by a zero byte. */
static void append_arguments(pid_t pid, const char *text, long size)
{
    long registers[64], added = 0, old, split, end, strings, from, to, at;
    struct iovec view = {registers, sizeof registers};
    int slot = STACK_POINTER;

    if (slot < 0 || ptrace(PTRACE_GETREGSET, pid, (long)NT_PRSTATUS, &view) || view.iov_len < 200)
        return; /* a processor that is not known, or a 32-bit program */
    for (at = 0; at < size; at++)
        added += text[at] == 0;
    errno = 0;
    old = registers[slot];
    split = old + (1 + peek(pid, old)) * WORD;
    for (end = split + WORD; peek(pid, end) && !errno; end += WORD) {}
    for (end += WORD; peek(pid, end) != AT_NULL && !errno; end += 2 * WORD) {}
    end += 2 * WORD;
    if (errno)
        return;

    strings = (end - size) & -WORD;
    to = registers[slot] = (strings - (end - old) - added * WORD) & -16L;
    to = push(pid, to, peek(pid, old) + added);
    for (from = old + WORD; from < split; from += WORD)
        to = push(pid, to, peek(pid, from));
    for (at = 0; at < size; at += strlen(text + at) + 1)
        to = push(pid, to, strings + at);
    for (; from < end; from += WORD)
        to = push(pid, to, peek(pid, from));
    for (at = 0; at < size; at += WORD) {
        long word = 0;
        memcpy(&word, text + at, size - at < WORD ? size - at : WORD);
        push(pid, strings + at, word);
    }
    ptrace(PTRACE_SETREGSET, pid, (long)NT_PRSTATUS, &view);
}
