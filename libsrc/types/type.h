/* Questions about a type in DWARF. Typedefs and qualifiers are looked through. */
#pragma once

#include "types/annotated_code.h"

struct type {
    struct annotated_code *code; /* whose DWARF it is in; NULL for no type, and for void */
    Dwarf_Die die;
};

/* The type of a variable or member, what a function returns, or what a pointer points to. */
struct type type_of(struct annotated_code *code, Dwarf_Die *die);

/* Without typedefs and qualifiers; the definition, if it was a declaration that has one. */
struct type type_bare(struct type type);

/* Of the bare type; 0 for none. */
int type_tag(struct type type);

/* 0 if it is not known. */
uint64_t type_size(struct type type);

/* As a new string. */
char *type_name(struct type type);

/* What a pointer or a reference leads to. */
struct type type_pointee(struct type type);

/* A class's or a function's template argument: the first, or the one with a name. */
struct type type_argument(struct annotated_code *code, Dwarf_Die *die, const char *name);

bool type_is_class(struct type type);
bool type_is_byte(struct type type);
bool type_equal(struct type a, struct type b);

/* Of a function as it was declared, `this` included. */
struct type function_parameter(struct annotated_code *code, Dwarf_Die *function, int number);

/* The class that a function constructs, if it is a constructor. */
struct type function_constructs(struct annotated_code *code, Dwarf_Die *function);
