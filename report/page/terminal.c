#include "report/page/terminal.h"

#include <langinfo.h>
#include <stdlib.h>
#include <string.h>

bool terminal_takes_utf8(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

bool terminal_allows_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return !refusal || !*refusal;
}
