/* Finds the files and folders of a build's inputs that nothing opened.
 *
 * Each gets a watch that ends at its first event, so no event has to be read, and a file costs
 * nothing after its first use. What cannot be watched counts as read.
 */
#include <ftw.h>
#include <sys/inotify.h>

#define ANY_USE (IN_OPEN | IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF)

static int notifier = -1;
static struct input { int watch; ino_t inode; char *path; struct input *next; } *inputs;

static int watch_once(const char *path)
{
    return inotify_add_watch(notifier, path, ANY_USE | IN_ONESHOT | IN_DONT_FOLLOW);
}

static int has_fired(int watch)
{
    return inotify_rm_watch(notifier, watch) != 0;
}

static int add_input(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    struct input *entry;

    if ((kind == FTW_F || kind == FTW_DP) && (entry = malloc(sizeof *entry))) {
        entry->inode = status->st_ino;
        entry->path = strdup(path);
        entry->watch = entry->path ? watch_once(path) : -1;
        entry->next = inputs;
        inputs = entry;
    }
    return 0;
}

/* A file system that reports nothing must not pass for one of which nothing was read. */
static int reports_reads(const char *top)
{
    int watch = watch_once(top);

    close(open(top, O_RDONLY));
    return watch >= 0 && has_fired(watch);
}

/* `list` names the folders, each ended by a zero byte. */
static void watch_inputs(const char *list)
{
    FILE *file = fopen(list, "r");
    char *top = NULL;
    size_t size = 0;

    if (!file)
        return;
    notifier = inotify_init1(IN_CLOEXEC);
    /* Children come first, since the walk itself opens each folder. */
    while (getdelim(&top, &size, 0, file) > 0)
        if (reports_reads(top))
            nftw(top, add_input, 32, FTW_PHYS | FTW_DEPTH);
    fclose(file);
}

/* No event tells a file that its folder was moved. */
static int is_in_place(const struct input *entry)
{
    struct stat now;

    return !lstat(entry->path, &now) && now.st_ino == entry->inode;
}

static void note_unread(const char *list)
{
    FILE *file = inputs ? fopen(list, "w") : NULL;

    if (!file)
        return;
    for (; inputs; inputs = inputs->next)
        if (!has_fired(inputs->watch) && is_in_place(inputs))
            fwrite(inputs->path, strlen(inputs->path) + 1, 1, file);
    fclose(file);
}
