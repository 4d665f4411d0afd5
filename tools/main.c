/* The command line of the infinirt tool. */
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

enum { DEFAULT_TIMEOUT_SECONDS = 60, MAX_TIMEOUT_SECONDS = 86400, KEEP_GOING = -1 };

static const char help[] =
    "Usage: infinirt info [--json] [--verbose]\n"
    "       infinirt check [DEVICE] [OPTION]...\n"
    "       infinirt --help | --version\n"
    "\n"
    "info lists the devices with their memory and capabilities.\n"
    "  --json             print JSON\n"
    "  -v, --verbose      add every device type, every path tried and every variable\n"
    "\n"
    "check runs the conformance suite on DEVICE, such as nvidia or nvidia:1, or else on\n"
    "the first device of each type present.\n"
    "  --filter A,B       run only the cases whose names contain A or B\n"
    "  --list             print the cases' names and run nothing\n"
    "  --module FILE      take the kernels axpb_u32 and spin_ns from this image\n"
    "  --timeout SECONDS  fail a case that takes longer (default 60)\n"
    "  -v, --verbose      list the cases that pass too\n"
    "\n"
    "Exit status: 0 success, 1 failure, 2 bad usage, 3 DEVICE is not present.\n";

static const struct option long_options[] = {{"filter", required_argument, NULL, 'f'},
                                             {"help", no_argument, NULL, 'h'},
                                             {"json", no_argument, NULL, 'j'},
                                             {"list", no_argument, NULL, 'l'},
                                             {"module", required_argument, NULL, 'm'},
                                             {"timeout", required_argument, NULL, 't'},
                                             {"verbose", no_argument, NULL, 'v'},
                                             {"version", no_argument, NULL, 'V'},
                                             {0}};

int complain(int status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("infinirt: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return status;
}

static int parse_timeout(const char *text, int *seconds) {
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > MAX_TIMEOUT_SECONDS) {
        return complain(EXIT_USAGE, "--timeout takes 1 to %d whole seconds, not '%s'",
                        MAX_TIMEOUT_SECONDS, text);
    }
    *seconds = (int)value;
    return KEEP_GOING;
}

static int apply_option(int option, tool_options *options) {
    switch (option) {
    case 'f':
        options->filter = optarg;
        return KEEP_GOING;
    case 'h':
        fputs(help, stdout);
        return EXIT_SUCCESS;
    case 'j':
        options->json = true;
        return KEEP_GOING;
    case 'l':
        options->list = true;
        return KEEP_GOING;
    case 'm':
        options->module_path = optarg;
        return KEEP_GOING;
    case 't':
        return parse_timeout(optarg, &options->timeout_seconds);
    case 'v':
        options->verbose = true;
        return KEEP_GOING;
    case 'V':
        printf("infinirt %s\n", infinirtGetVersion());
        return EXIT_SUCCESS;
    default: /* getopt has named the option */
        return complain(EXIT_USAGE, "try 'infinirt --help'");
    }
}

static int run(int argc, char **argv) {
    tool_options options = {0};
    for (int option; (option = getopt_long(argc, argv, "hvV", long_options, NULL)) != -1;) {
        int status = apply_option(option, &options);
        if (status != KEEP_GOING) {
            return status;
        }
    }
    if (optind == argc) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    const char *command = argv[optind++];
    if (strcmp(command, "info") == 0) {
        if (optind < argc || options.filter || options.list || options.module_path ||
            options.timeout_seconds) {
            return complain(EXIT_USAGE, "info takes only --json and --verbose");
        }
        return run_info(&options);
    }
    if (strcmp(command, "check") != 0) {
        return complain(EXIT_USAGE, "unknown command '%s'; use info or check", command);
    }
    if (options.json || argc - optind > 1) {
        return complain(EXIT_USAGE, "check takes at most one DEVICE, and no --json");
    }
    options.device = argv[optind];
    if (!options.timeout_seconds) {
        options.timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    }
    return run_check(&options);
}

int main(int argc, char **argv) {
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    }
    return status;
}
