/* What the files that write the web page share. */
#pragma once

#include "report/page/page.h"
#include "report/view.h"

struct html {
    FILE *out;
    const struct view *view;
    struct page page; /* for wording, and for the parts that stay preformatted */
    struct buffer printable;
};

extern const char html_style_sheet[];

/* The only ways by which outside text gets into the page. Both are safe in quoted attributes. */
void html_text(struct html *html, const char *text);
void html_element(struct html *html, const char *tag, enum style style, const char *text);
/* Writes what `html->page` holds as preformatted text, and empties it. */
void html_page(struct html *html);
const char *html_class(enum style style);

void html_line_map(struct html *html, const struct line *line);
void html_timeline(struct html *html, const struct line *line);
