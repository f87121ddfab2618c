#include "report/html/html_parts.h"

#include "base/text.h"

const char html_style_sheet[] =
    ":root{color-scheme:light dark;--ink:#1f2430;--faint:#69707d;--paper:#f6f7f9;--card:#fff;"
    "--rule:#dfe2e8;--idle:#eef0f3;--name:#0b6785;--bad:#c8372d;--warning:#9a6700;--good:#1a7f4b;"
    "--shared:#8a3fb8}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#dfe3ea;--faint:#949cab;--paper:#14171c;"
    "--card:#1c2027;--rule:#343a45;--idle:#282d36;--name:#6cc4e0;--bad:#f47b70;--warning:#e3b341;"
    "--good:#5cc98d;--shared:#c792ea}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1100px;margin:0 auto;padding:24px}\n"
    "h1{font-size:22px;margin:4px 0}h2{font-size:18px;margin:0}h3{font-size:15px;margin:20px 0 6px}"
    "p{margin:6px 0}h1,h2,p,dd{overflow-wrap:anywhere}a{color:inherit}\n"
    "section{background:var(--card);border:1px solid var(--rule);border-radius:8px;"
    "padding:16px 20px;margin:20px 0}\n"
    "section>header{display:flex;justify-content:space-between;align-items:baseline;gap:24px}"
    "header b{white-space:nowrap}\n"
    "pre,.name,.map{font-family:ui-monospace,monospace;font-size:13px}"
    "pre{margin:8px 0;line-height:1.35}pre,.wide{overflow-x:auto}\n"
    "table{border-collapse:collapse;margin:8px 0}th{color:var(--faint);font-weight:400}"
    "td,th{text-align:left;padding:3px 18px 3px 0;white-space:nowrap}"
    "tr+tr{border-top:1px solid var(--rule)}.number{text-align:right}"
    "td.text{white-space:normal;overflow-wrap:anywhere;min-width:8em}\n"
    "dl{display:grid;grid-template-columns:90px minmax(0,1fr);gap:4px 0;margin:14px 0}"
    "dt{font-weight:600}dd{margin:0}summary{cursor:pointer;color:var(--faint);margin:6px 0}\n"
    ".map{display:grid;grid-template-columns:170px repeat(var(--n),minmax(0,1fr));gap:3px 0;"
    "margin:14px 0;min-width:640px}\n"
    ".map>*{overflow:hidden;white-space:nowrap;text-overflow:ellipsis;font-style:normal}"
    ".map>span{grid-column:1;padding-right:8px}\n"
    ".map i{text-align:center;border-radius:3px;margin-right:1px;background:var(--idle)}"
    ".map i.write,.map i.read,.map i.shared{color:var(--card)}.map i.write{background:var(--bad)}"
    ".map i.read{background:var(--good)}.map i.shared{background:var(--shared)}\n"
    ".map i.name{background:none;border:1px solid;border-bottom:0;border-radius:4px 4px 0 0}"
    ".map small{color:var(--faint)}.map svg{grid-column:2/-1;width:100%;height:56px;"
    "fill:var(--name)}\n"
    ".faint{color:var(--faint)}.strong{font-weight:600}.name{color:var(--name)}"
    ".bad,.write{color:var(--bad)}.warning{color:var(--warning)}.good,.read{color:var(--good)}"
    ".shared{color:var(--shared)}\n";

const char *html_class(enum style style)
{
    static const char *const classes[STYLE_COUNT] = {
        "plain", "faint", "strong", "name", "bad", "warning", "good", "read", "write", "shared"};
    return classes[style];
}

static void write_escaped(FILE *out, const char *text, size_t size)
{
    for (const char *at = text; at < text + size; at++) {
        if (*at == '<' || *at == '>' || *at == '&' || *at == '"' || *at == '\'')
            fprintf(out, "&#%d;", *at);
        else
            putc_unlocked(*at, out);
    }
}

void html_text(struct html *html, const char *text)
{
    buffer_truncate(&html->printable, 0);
    text_append_printable(&html->printable, text ? text : "", false);
    write_escaped(html->out, buffer_text(&html->printable), html->printable.size);
}

void html_element(struct html *html, const char *tag, enum style style, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(html->out, "<%s class=%s>", tag, html_class(style));
    html_text(html, text);
    fprintf(html->out, "</%s>\n", tag);
}

void html_page(struct html *html)
{
    const char *at = buffer_text(&html->page.text);
    fputs("<pre>", html->out);
    for (struct styled_run run = {0}; page_next_run(&at, &run);) {
        bool styled = run.style != STYLE_PLAIN;
        if (styled)
            fprintf(html->out, "<span class=%s>", html_class(run.style));
        write_escaped(html->out, run.text, run.size);
        fprintf(html->out, "%s%s", styled ? "</span>" : "", run.ends_line ? "\n" : "");
    }
    fputs("</pre>\n", html->out);
    page_clear(&html->page);
}
