/* A remedy's changes as source code, in the language of the data. */
#pragma once

#include "c2c/advice/remedy.h"

void declare_relayout(const struct relayout *relayout, uint32_t line_size, struct buffer *code);
void declare_isolation(const struct isolation *isolation, uint32_t line_size, struct buffer *code);
