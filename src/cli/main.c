#include "cli/commands.h"

int main(void)
{
    return all_commands[0] ? EXIT_DONE : EXIT_TROUBLE;
}
