/* Keeps each struct at the very end of its page, so that the library cannot touch a byte more. */
#include <auxc2c/auxc2c.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void *sized_at_page_end(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE))
        abort();
    size_t *start = (size_t *)(pages + page - size);
    *start = size;
    return start;
}

int main(int count, char **arguments)
{
    struct auxc2c_open_options *opening = sized_at_page_end(sizeof *opening);
    struct auxc2c_analyze_options *options = sized_at_page_end(sizeof *options);
    struct auxc2c_summary *summary = sized_at_page_end(sizeof *summary);
    struct auxc2c_finding *finding = sized_at_page_end(sizeof *finding);
    struct auxc2c_recording *recording;
    struct auxc2c_analysis *analysis;
    options->line_size = 128;
    if (count != 2 || auxc2c_open(arguments[1], opening, &recording, NULL) ||
        auxc2c_analyze(recording, options, &analysis, NULL) ||
        auxc2c_get_summary(analysis, summary) || auxc2c_get_finding(analysis, 0, finding))
        return 1;
    printf("%s %u\n", finding->name, summary->line_size);
    return 0;
}
