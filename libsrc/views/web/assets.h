/* The files of assets/, which are built into the program. */
#pragma once

#include <stdio.h>

enum asset {
    ASSET_SVG_STYLE,
    ASSET_SVG_SCRIPT,
    ASSET_PAGE_STYLE,
    ASSET_PAGE_BODY,
    ASSET_PAGE_SCRIPT,
};

void asset_print(FILE *out, enum asset asset);
