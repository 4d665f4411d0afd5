#include "options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"

const char options_help[] =
    "Usage: decode [options]\n"
    "Decodes greedily, eagerly and by replay, and checks that the tokens are the same.\n\n"
    "  --model DIR    a Hugging Face folder (Llama or Mixtral); default: a small seeded model\n"
    "  --prompt IDS   token ids, such as 1,2,3; repeat it for a batch\n"
    "  --batch N      N made-up prompts of different lengths, in place of --prompt (default 1)\n"
    "  --tokens N     the most new tokens for each prompt (default 32)\n"
    "  --ignore-end   go on after the model's end-of-text token\n"
    "  --layers N     layers of the seeded model (default 4)\n"
    "  --experts N    make the seeded model a mixture of N experts, two to a token\n"
    "  --device NAME  nvidia or cpu; default: the first of these that works\n"
    "  --replay-only  leave out the eager run\n"
    "  --slowest N    time the step that predicts a token, and print its N slowest operations\n"
    "  --dot FILE     write that step as Graphviz DOT, with the times if --slowest is given\n";

static bool parse_count(const char *option, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count) {
    char *end;
    long long value = strtoll(text, &end, 10);
    if (end == text || end[strspn(end, " ")] || value < least || value > most) {
        return FAIL("--%s takes a whole number from %u to %u, not \"%s\"", option, least, most,
                    text);
    }
    *count = (uint32_t)value;
    return true;
}

static prompt *add_prompt(options *o, size_t capacity) {
    if (o->count == MAX_BATCH) {
        set_error("a batch has at most %d prompts", MAX_BATCH);
        return NULL;
    }
    prompt *p = &o->prompts[o->count++];
    p->ids = allocate(capacity, sizeof *p->ids);
    return p->ids ? p : NULL;
}

/* Also takes a list as Python prints it. */
static bool parse_prompt(options *o, char *text) {
    static const char separators[] = ", \t\r\n[]";
    prompt *p = add_prompt(o, strlen(text) + 1);
    for (char *id = strtok(text, separators); p && id; id = strtok(NULL, separators)) {
        if (!parse_count("prompt", id, 0, MAX_WIDTH, &p->ids[p->length++])) {
            return FAIL("--prompt takes token ids, such as 1,2,3, not \"%s\"", id);
        }
    }
    return p != NULL;
}

static bool make_up_prompts(options *o, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t length = 4 + i % 5 * 3;
        prompt *p = add_prompt(o, length);
        if (!p) {
            return false;
        }
        for (; p->length < length; p->length++) {
            p->ids[p->length] = (1 + i + 7 * p->length) % 64;
        }
    }
    return true;
}

static bool parse_option(options *o, int letter, const char *word, uint32_t *batch) {
    switch (letter) {
    case 'm':
        o->model = optarg;
        return true;
    case 'd':
        o->device = optarg;
        return true;
    case 'o':
        o->dot = optarg;
        return true;
    case 'r':
        o->replay_only = true;
        return true;
    case 'i':
        o->ignore_end = true;
        return true;
    case 'h':
        o->help = true;
        return true;
    case 'p':
        return parse_prompt(o, optarg);
    case 'b':
        return parse_count("batch", optarg, 1, MAX_BATCH, batch);
    case 't':
        return parse_count("tokens", optarg, 1, MAX_WIDTH, &o->new_tokens);
    case 'l':
        return parse_count("layers", optarg, 1, MAX_COUNT, &o->layers);
    case 'e':
        return parse_count("experts", optarg, 2, MAX_COUNT, &o->experts);
    case 's':
        return parse_count("slowest", optarg, 1, MAX_WIDTH, &o->slowest);
    case ':':
        return FAIL("%s needs a value", word);
    default:
        return FAIL("unknown option %s; see --help", word);
    }
}

bool options_parse(options *o, int argc, char **argv) {
    static const struct option known[] = {{"model", required_argument, NULL, 'm'},
                                          {"prompt", required_argument, NULL, 'p'},
                                          {"batch", required_argument, NULL, 'b'},
                                          {"tokens", required_argument, NULL, 't'},
                                          {"layers", required_argument, NULL, 'l'},
                                          {"experts", required_argument, NULL, 'e'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"dot", required_argument, NULL, 'o'},
                                          {"slowest", required_argument, NULL, 's'},
                                          {"ignore-end", no_argument, NULL, 'i'},
                                          {"replay-only", no_argument, NULL, 'r'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    *o = (options){.new_tokens = 32};
    uint32_t batch = 0;
    for (int word = 1, letter; (letter = getopt_long(argc, argv, "+:h", known, NULL)) != -1;
         word = optind) {
        if (!parse_option(o, letter, argv[word], &batch)) {
            return false;
        }
    }
    if (optind < argc) {
        return FAIL("unexpected argument \"%s\"; see --help", argv[optind]);
    }
    if (o->model && (o->layers || o->experts)) {
        return FAIL("--layers and --experts shape the seeded model, and cannot go with --model");
    }
    if (batch && o->count) {
        return FAIL("--batch makes up its own prompts, and cannot go with --prompt");
    }
    o->layers = o->layers ? o->layers : 4;
    return o->count || make_up_prompts(o, batch ? batch : 1);
}

void options_free(options *o) {
    for (uint32_t i = 0; i < o->count; i++) {
        free(o->prompts[i].ids);
    }
}
