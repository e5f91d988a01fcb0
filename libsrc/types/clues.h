/*
 * Clues are what the code round an allocation says about the block: above all its claims, each of
 * which treats the block as some type. The verdict is the type that is concluded from them.
 */
#pragma once

#include "types/value.h"

/* Where a claim comes from. The strongest first. */
enum evidence {
    BY_ALLOCATOR,
    BY_CONSTRUCTOR,
    BY_VARIABLE,
    BY_RETURN,
    BY_MEMBER,
    BY_PARAMETER,
    BY_FUNCTION,
    EVIDENCE_COUNT
};

/* The code takes the block, at an offset, for an object of a type. */
struct claim {
    struct type type;
    uint64_t offset;
    enum evidence evidence;
};

enum request {
    REQUEST_BYTES, /* malloc and its like */
    REQUEST_NEW,
    REQUEST_NEW_ARRAY,
};

enum {
    MAX_CLAIMS = 32
};

struct clues {
    enum request request;
    struct value size;     /* that was asked for */
    uint64_t element_size; /* as calloc is told it, or what a wrapper's size is a multiple of */
    uint64_t index_step;   /* of the first store into the block that has an index */
    struct claim claims[MAX_CLAIMS];
    size_t count;
    uint64_t reach;  /* the highest offset that was written to or computed */
    uint64_t cookie; /* the offset just past the first word that the allocating code wrote */
    bool carved;     /* a pointer into the block was kept without a type, as an arena does */
    bool kept;       /* it was stored, or handed to another function */
    bool returned;
    bool single; /* nothing but a block of exactly one object can be trusted */
};

enum multiplicity {
    ONE_OBJECT,
    ARRAY_OF_OBJECTS,
    OPEN_ENDED_OBJECT, /* one object that ends in a flexible array */
};

struct verdict {
    struct type type;    /* none if it is unknown, or is one of `builtin` */
    const char *builtin; /* the name of a character type, known without DWARF */
    const char *wrapper; /* a library's name for what holds the objects; may be NULL */
    uint64_t size;       /* 0 if the type is unknown */
    uint64_t header;
    uint64_t unit; /* what the request was computed as a multiple of; 0 if it is not known */
    enum multiplicity multiplicity;
    bool may_be_header; /* only a block's size would speak for an array */
    enum evidence evidence;
};

void clues_add(struct clues *clues, struct claim claim);

/* Whether some claim says more than that the block is bytes. */
bool clues_name_a_type(const struct clues *clues, enum evidence weakest);

struct verdict clues_weigh(const struct clues *clues);
