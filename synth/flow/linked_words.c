#include "synth/flow/linked_words.h"

#include "symbols/binary/offset_table.h"

enum {
    PAGE_SHIFT = 12,
};

bool linked_words_value(struct linked_words *words, uint32_t pid, uint64_t address, uint64_t time,
                        uint64_t *value)
{
    uint64_t number = address >> PAGE_SHIFT;
    struct linked_page *page = &words->pages[number % LINKED_PAGES];
    if (page->page != number || page->pid != pid || time < page->first_time ||
        time > page->last_time) {
        struct image_address image = {0};
        struct memory_span span;
        machine_span(words->machine, pid, time, address, &span);
        if (!machine_image_address(words->machine, pid, time, address, &image))
            image.binary = NULL;
        *page = (struct linked_page){
            number, span.first_time, span.last_time, address - image.address, image.binary, pid};
    }
    return page->binary &&
           offset_table_value(page->binary, address - page->bias, page->bias, value);
}
