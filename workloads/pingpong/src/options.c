#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "layer.h"

const char usage[] =
    "usage: [mpirun -n 2] pingpong [OPTION]...\n"
    "Measures latency and bandwidth between two ranks, and verifies every payload.\n"
    "\n"
    "  --layer NAME         the transport (default: mpi if built, else tcp)\n"
    "  --list-layers        print the layers of this build\n"
    "  --memory host|cuda   where the mpi layer's buffers lie (default: host)\n"
    "  --gid-index N        the GID of the ibverbs layer (default: RoCE v2 over IPv4, if any)\n"
    "  --junit FILE         write a test case for each size\n"
    "  --min-size BYTES     the first size, which is then doubled (default: 1)\n"
    "  --max-size BYTES     the limit of that; K, M and G are powers of 1024 (default: 4M)\n"
    "  --milliseconds N     time to spend on each size (default: 80)\n"
    "  --iterations N       instead, exactly N round trips and N windows of each size\n"
    "  --window N           messages in flight when streaming (default: 64)\n"
    "  --timeout SECONDS    fail after this long without progress (default: 60)\n"
    "  --listen HOST:PORT   be rank 0, which sets the sizes and reports\n"
    "  --connect HOST:PORT  be rank 1\n"
    "  --corrupt BYTES      damage a message of this size, to see the run fail\n"
    "  --fault KIND         how: ping, pong, stream or stale (default: ping)\n";

static const struct option known[] = {
    {"layer", required_argument, NULL, 'l'},      {"list-layers", no_argument, NULL, 'L'},
    {"memory", required_argument, NULL, 'm'},     {"junit", required_argument, NULL, 'j'},
    {"min-size", required_argument, NULL, 's'},   {"max-size", required_argument, NULL, 'S'},
    {"iterations", required_argument, NULL, 'i'}, {"milliseconds", required_argument, NULL, 'T'},
    {"window", required_argument, NULL, 'w'},     {"timeout", required_argument, NULL, 't'},
    {"listen", required_argument, NULL, 'a'},     {"connect", required_argument, NULL, 'c'},
    {"corrupt", required_argument, NULL, 'x'},    {"fault", required_argument, NULL, 'f'},
    {"gid-index", required_argument, NULL, 'g'},  {"help", no_argument, NULL, 'h'},
    {0},
};

__attribute__((format(printf, 2, 3)))
static void refuse(struct options *options, const char *format, ...)
{
    if (options->error[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(options->error, sizeof options->error, format, arguments);
    va_end(arguments);
}

static size_t read_number(struct options *options, const char *name, size_t least, size_t limit)
{
    char *end;
    unsigned long long value = strtoull(optarg, &end, 10);
    if (!isdigit((unsigned char)optarg[0]) || *end || value < least || value > limit)
        refuse(options, "--%s takes a whole number from %zu to %zu, not '%s'", name, least, limit,
               optarg);
    return value;
}

static size_t read_size(struct options *options, const char *name)
{
    static const char *const suffixes[] = {"", "K", "M", "G"};
    char *end;
    unsigned long long value = strtoull(optarg, &end, 10);
    if (isdigit((unsigned char)optarg[0]) && value >= 1)
        for (int power = 0; power < 4; power++)
            if (strcasecmp(end, suffixes[power]) == 0 && value <= 1ULL << (30 - 10 * power))
                return value << (10 * power);
    refuse(options, "--%s takes a size from 1 to 1G, such as 512 or 64K, not '%s'", name, optarg);
    return 1;
}

static enum fault read_fault(struct options *options)
{
    static const char *const names[] = {[FAULT_PING] = "ping", [FAULT_PONG] = "pong",
                                        [FAULT_STREAM] = "stream", [FAULT_STALE] = "stale"};
    for (enum fault fault = FAULT_PING; fault <= FAULT_STALE; fault++)
        if (strcmp(optarg, names[fault]) == 0)
            return fault;
    refuse(options, "--fault takes ping, pong, stream or stale, not '%s'", optarg);
    return FAULT_NONE;
}

static bool is_measured(const struct options *options, size_t wanted)
{
    for (size_t size = options->min_size; size <= options->max_size; size *= 2)
        if (size == wanted)
            return true;
    return false;
}

static void check_together(struct options *options)
{
    if (options->min_size > options->max_size)
        refuse(options, "--min-size (%zu) is above --max-size (%zu)", options->min_size,
               options->max_size);
    if (options->listen && options->connect)
        refuse(options, "a rank takes --listen or --connect, not both");
    if (options->connect && (options->junit || options->corrupt_size))
        refuse(options, "--junit and --corrupt belong to the rank with --listen");
    if (options->corrupt_size && !is_measured(options, options->corrupt_size))
        refuse(options, "--corrupt %zu is not one of the measured sizes", options->corrupt_size);
    if (options->gid_index >= 0 && strcmp(options->layer, "ibverbs") != 0)
        refuse(options, "--gid-index belongs to --layer ibverbs");
    if (options->fault && !options->corrupt_size)
        refuse(options, "--fault needs --corrupt");
}

struct options parse_options(int argc, char **argv)
{
    struct options options = {
        .argv = argv,
        .layer = HAVE_MPI ? "mpi" : "tcp",
        .min_size = 1,
        .max_size = 4 << 20,
        .milliseconds = 80,
        .window = 64,
        .timeout = 60,
        .gid_index = -1,
    };
    int code, index = 0;
    /* "-" hands over arguments that are no options, ":" tells a missing value apart. */
    for (int at = 1; (code = getopt_long(argc, argv, "-:h", known, &index)) != -1; at = optind) {
        const char *name = known[index].name;
        switch (code) {
        case 'l': options.layer = optarg; break;
        case 'L': options.list_layers = true; break;
        case 'm': options.memory = optarg; break;
        case 'j': options.junit = optarg; break;
        case 's': options.min_size = read_size(&options, name); break;
        case 'S': options.max_size = read_size(&options, name); break;
        case 'i': options.iterations = read_number(&options, name, 1, 1000000); break;
        case 'T': options.milliseconds = read_number(&options, name, 1, 600000); break;
        case 'w': options.window = read_number(&options, name, 1, MAX_WINDOW); break;
        case 't': options.timeout = read_number(&options, name, 1, 86400); break;
        case 'g': options.gid_index = (int)read_number(&options, name, 0, 255); break;
        case 'a': options.listen = optarg; break;
        case 'c': options.connect = optarg; break;
        case 'x': options.corrupt_size = read_size(&options, name); break;
        case 'f': options.fault = read_fault(&options); break;
        case 'h': options.help = true; break;
        case ':': refuse(&options, "%s needs a value", argv[at]); break;
        default: refuse(&options, "'%s' is not an option", argv[at]);
        }
    }
    if (optind < argc)
        refuse(&options, "'%s' is not an option", argv[optind]);
    check_together(&options);
    if (options.corrupt_size && !options.fault)
        options.fault = FAULT_PING;
    return options;
}
