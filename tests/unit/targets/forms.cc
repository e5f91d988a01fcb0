/* Ways to allocate, one to a line where they fit. See forms.h. */
/* clang-format off */
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "forms.h"

struct Particle { double position[3], mass; };
struct Quad { double a[3], b; }; // compiles to the same code as a Particle
struct Account { long id; char name[48]; };
struct Cell { int a; char b; double c; };
struct Widget { APART Widget() : id(7) {} long id; char label[80]; };
struct Inlined { Inlined(long n) : a(n), b(n + 1) {} long a, b; int c = 3; };
struct Guard { APART Guard() {} APART ~Guard() {} long held[3]; };
struct Closer { ~Closer() { KEEP(this); } long descriptor; };
struct alignas(64) Line { char bytes[64]; };
struct Outer { Widget first; long more = 1; };
struct Shape { virtual ~Shape() {} long id = 0; };
struct Circle : Shape { double radius = 1, more = 2; };
struct Marker : Shape {};
struct Plain { long a, b; };
struct Extended : Plain { long c, d; };
struct Pooled { APART static void *operator new(size_t size) { void *block = malloc(size); KEEP(block); return block; } Pooled() { KEEP(this); } long a[5]; };
namespace app { template <class T> struct Ring { Ring() { KEEP(this); } T items[4]; struct Cursor { long at, end; }; }; }
namespace { struct Hidden { long a[6]; }; }

struct Holder {
    APART void fill() { cells = new Cell[seven]; }
    APART void own() { particle = new Particle; }
    APART void reset() { account.reset(new Account); }
    long id;
    Cell *cells;
    Particle *particle;
    std::unique_ptr<Account> account;
};

FORM(vector_reserved, "1000 x Particle") { std::vector<Particle> v; v.reserve(1000); USE(&v); }
FORM(vector_pushed, "4 x Particle;[12] x Particle") { std::vector<Particle> v; for (int i = 0; i < 3; i++) { v.push_back({}); USE(&v); } }
FORM(vector_of_twin, "4 x Quad;[12] x Quad") { std::vector<Quad> v; for (int i = 0; i < 3; i++) { v.push_back({}); USE(&v); } }
FORM(vector_sized, "7 x int") { std::vector<int> v(seven); USE(&v); }
FORM(vector_of_chars, "7 x char") { std::vector<char> v(seven); USE(&v); }
FORM(vector_of_pointers, "1 x Cell \\*") { std::vector<Cell *> v; USE(&v); v.push_back(nullptr); USE(&v); }
FORM(vector_of_other_pointers, "1 x Plain \\*") { std::vector<Plain *> v; USE(&v); v.push_back(nullptr); USE(&v); }
FORM(vector_of_strings, "7 x std::__cxx11::basic_string<char,*") { std::vector<std::string> v(seven); USE(&v); }
FORM(vector_nested, "7 x std::vector<int,*") { std::vector<std::vector<int>> v(seven); USE(&v); }
FORM(vector_aligned, "7 x Line") { std::vector<Line> v(seven); USE(&v); }
FORM(vector_hidden, "7 x (anonymous namespace)::Hidden") { std::vector<Hidden> v(seven); USE(&v); }
FORM(a_deque, "32 x Cell;8 x Cell \\*") { std::deque<Cell> d(1); USE(&d); }
FORM(a_list, "1 x Account in std::_List_node<*") { std::list<Account> l(1); USE(&l); }
FORM(a_forward_list, "1 x Cell in std::_Fwd_list_node<*") { std::forward_list<Cell> l(1); USE(&l); }
FORM(a_map, "1 x Account in std::_Rb_tree_node<*") { std::map<int, Account> m; m[1].id = 1; USE(&m); }
FORM(map_of_numbers, "1 x std::pair<*int*, double> in std::_Rb_tree_node<*") { std::multimap<int, double> m; m.emplace(1, 2); USE(&m); }
FORM(a_set, "1 x int in std::_Rb_tree_node<*") { std::set<int> s; s.insert(1); USE(&s); }
FORM(hash_map, "1 x Cell in std::__detail::_Hash_node<*;* x std::__detail::_Hash_node_base \\*") { std::unordered_map<int, Cell> m; m[1].a = 1; USE(&m); }
FORM(hash_set, "1 x int in std::__detail::_Hash_node<*;* x std::__detail::_Hash_node_base \\*") { std::unordered_set<int> s; s.insert(1); USE(&s); }
FORM(string_filled, "71 x char in std::string") { std::string s(seven * 10, 'x'); USE(&s); }
FORM(string_literal, "33 x char in std::string") { std::string s("0123456789abcdef0123456789abcdef"); USE(&s); }
FORM(string_appended, "* x char in std::string") { std::string s; USE(&s); s += "0123456789abcdef0123456789abcdef"; USE(&s); }
FORM(string_wide, "8 x wchar_t in std::wstring") { std::wstring s(seven, L'x'); USE(&s); }
FORM(shared, "1 x Account in std::_Sp_counted_ptr_inplace<*") { auto p = std::make_shared<Account>(); USE(&p); }
FORM(shared_derived, "1 x Circle in std::_Sp_counted_ptr_inplace<*") { std::shared_ptr<Shape> p = std::make_shared<Circle>(); USE(&p); }
FORM(shared_from_new, "1 x Widget;1 x std::_Sp_counted_ptr<Widget*") { std::shared_ptr<Widget> p(new Widget); USE(&p); }
FORM(unique, "1 x Widget") { auto p = std::make_unique<Widget>(); USE(&p); }
FORM(unique_plain, "1 x Particle") { auto p = std::make_unique<Particle>(); USE(&p); }
FORM(unique_array, "7 x Cell") { auto p = std::make_unique<Cell[]>(seven); USE(&p); }
FORM(unique_from_new, "1 x Account") { std::unique_ptr<Account> p(new Account); USE(&p); }

FORM(new_plain, "1 x Cell") { Cell *p = new Cell; USE(p); }
FORM(new_number, "1 x double") { double *p = new double(1); USE(p); }
FORM(new_constructed, "1 x Widget") { KEEP(new Widget); }
FORM(new_inlined, "1 x Inlined") { KEEP(new Inlined(seven)); }
FORM(new_nothrow, "1 x Widget") { KEEP(new (std::nothrow) Widget); }
FORM(new_aligned, "1 x Line") { Line *p = new Line; USE(p); }
FORM(new_template, "1 x app::Ring<int>") { KEEP(new app::Ring<int>); }
FORM(new_nested, "1 x app::Ring<int>::Cursor") { auto *p = new app::Ring<int>::Cursor; USE(p); }
FORM(new_outer, "1 x Outer") { KEEP(new Outer); }
FORM(new_derived, "1 x Circle") { Shape *p = new Circle; USE(p); }
FORM(new_derived_alike, "1 x Marker") { Shape *p = new Marker; USE(p); }
FORM(new_container, "1 x std::vector<int,*") { auto *p = new std::vector<int>; USE(p); }
FORM(new_of_class, "1 x Pooled") { KEEP(new Pooled); }
FORM(new_reference, "1 x Account") { Account &account = *new Account; USE(&account); }
FORM(array_fixed, "100 x Cell") { Cell *p = new Cell[100]; USE(p); }
FORM(array_counted, "7 x Particle") { Particle *p = new Particle[seven]; USE(p); }
FORM(array_of_chars, "7 x char") { char *p = new char[seven]; USE(p); }
FORM(array_constructed, "7 x Widget") { KEEP(new Widget[seven]); }
FORM(array_with_cookie, "7 x Guard") { Guard *p = new Guard[seven]; USE(p); }
FORM(array_with_cookie_fixed, "5 x Closer") { Closer *p = new Closer[5]; USE(p); }
FORM(raw_new, "7 x Cell") { Cell *p = static_cast<Cell *>(operator new(seven * sizeof(Cell))); USE(p); }
FORM(placed, "1 x Widget") { KEEP(new (malloc(sizeof(Widget))) Widget); }
FORM(member_array, "7 x Cell") { Holder h; h.fill(); }
FORM(member_object, "1 x Particle") { Holder h; h.own(); }
FORM(member_reset, "1 x Account") { Holder h; h.reset(); }

TRAP(untyped, "") { Cell *near = (Cell *)forms; USE(near); void *raw = operator new(4800); USE(raw); USE(near); }
TRAP(base_pointer, "1 x Extended") { Plain *p = new Extended; USE(p); }
APART Plain *make_extended() { return new Extended; }
TRAP(base_returned, "1 x Extended") { Plain *p = make_extended(); USE(p); }
struct Amount { long cents, currency; };
struct Debt : Amount {} debt; // the variable puts the class into the debug info
TRAP(base_alike, "1 x Debt") { Amount *p = new Debt; USE(p); }
TRAP(first_member, "1 x *Pair") { struct Pair { Widget a, b; }; KEEP(new Pair{}); }
TRAP(placed_in_buffer, "880 x char") { KEEP(new (new char[880]) Widget); }
TRAP(placed_in_chunk, "") { KEEP(new (malloc(880)) Widget); }
struct Handle { Handle(long *p) : p(p) { *p = 0; } long *p; };
TRAP(handed_to_constructor, "1 x long*") { Handle h(new long); USE(&h); }
struct Owner { Owner() : raw(operator new(8)) { *(long *)raw = 1; } void *raw; };
TRAP(within_constructor, "") { Owner o; USE(&o); }
APART Extended from_plain(Plain *p) { return {*p, 1, 2}; }
TRAP(result_in_place, "1 x Extended") { Plain p = {}; KEEP(new Extended(from_plain(&p))); }
TRAP(thrown, "* x char*") { try { throw std::runtime_error("0123456789abcdef0123456789"); } catch (...) {} }

template <class T> struct ArenaAllocator {
    using value_type = T;
    APART T *allocate(size_t n) { void *chunk = malloc(4096); next = (char *)chunk + n * sizeof(T); return (T *)chunk; }
    void deallocate(T *, size_t) {}
    char *next;
};
TRAP(arena_allocator, "") { std::vector<Cell, ArenaAllocator<Cell>> v(seven); USE(&v); }

template <class T> struct MallocAllocator {
    using value_type = T;
    T *allocate(size_t n) { return (T *)malloc(n * sizeof(T)); }
    void deallocate(T *block, size_t) { free(block); }
};
FORM(own_allocator, "7 x Cell") { std::vector<Cell, MallocAllocator<Cell>> v(seven); USE(&v); }

// gcc folds the allocate() of types of one size, and then inlines the one that is left.
#define GROW(T) APART void grow(std::vector<T> &v, std::list<T> &l) { v.resize(v.size() + seven); v.reserve(seven * 3); l.emplace_back(); }
struct Left { long a[5]; };
struct Right { double a[5]; };
GROW(Left)
GROW(Right)
FORM(left_of_two, "7 x Left;21 x Left;1 x Left in *") { std::vector<Left> v; std::list<Left> l; grow(v, l); }
FORM(right_of_two, "7 x Right;21 x Right;1 x Right in *") { std::vector<Right> v; std::list<Right> l; grow(v, l); }

struct Reader { virtual ~Reader() {} long position = 0; };
struct Stream : Shape, Reader { long flags = 1; };
struct Diamond : virtual Shape { long corners = 4; };
struct alignas(16) Wide { ~Wide() { KEEP(this); } double lanes[2] = {}; };
struct Chain { Chain *next; long value; };
struct Pipe { APART Pipe(); Cell *in; Particle *out; };
Pipe::Pipe() : in(new Cell[4]), out(new Particle[2]) {}
Account *volatile last_account;
FORM(second_base, "1 x Stream") { Reader *p = new Stream; USE(p); }
FORM(virtual_base, "1 x Diamond") { Shape *p = new Diamond; USE(p); }
FORM(array_of_strings, "7 x std::__cxx11::basic_string<char,*") { auto *p = new std::string[seven]; USE(p); }
FORM(array_of_virtuals, "7 x Circle") { Circle *p = new Circle[seven]; USE(p); }
FORM(array_with_wide_cookie, "7 x Wide") { Wide *p = new Wide[seven]; USE(p); }
FORM(array_unnamed_cookie, "3 x Guard") { KEEP(new Guard[3]); }
FORM(array_of_rows, "7 x int\\[3]") { auto *p = new int[seven][3]; USE(p); }
FORM(array_zeroed, "7 x Account") { Account *p = new Account[seven](); USE(p); }
FORM(array_of_pointers, "7 x Cell \\*") { Cell **p = new Cell *[seven](); USE(p); }
FORM(unique_array_with_cookie, "7 x Guard") { auto p = std::make_unique<Guard[]>(seven); USE(&p); }
FORM(into_global, "1 x Account") { last_account = new Account(); }
FORM(aggregate, "1 x Chain") { Chain *head = nullptr; for (size_t i = 0; i < seven; i++) head = new Chain{head, 1}; USE(head); }
FORM(into_vector, "1 x Account;* x Account \\*") { std::vector<Account *> v; USE(&v); v.push_back(new Account); USE(&v); }
FORM(into_map, "1 x Cell;1 x std::pair<*") { std::map<int, Cell *> m; m[1] = new Cell; USE(&m); }
FORM(first_of_two_members, "4 x Cell;2 x Particle") { Pipe pipe; }
FORM(second_of_two_members, "2 x Particle;4 x Cell") { Pipe pipe; }
FORM(map_of_vectors, "7 x Cell;1 x std::pair<*") { std::map<int, std::vector<Cell>> m; m[1].resize(seven); USE(&m); }
FORM(vector_copied, "7 x Cell;[12] x std::vector<Cell*") { std::vector<std::vector<Cell>> v(1); v[0].resize(seven); auto w = v; USE(&w); }
TRAP(bytes_then_object, "64 x char;1 x Line") { char *p = new char[64]; KEEP(new (p) Cell); USE(p); }
TRAP(array_of_derived, "7 x Extended") { Plain *p = new Extended[seven]; USE(p); }
TRAP(member_of_new, "1 x Extended") { long *p = &(new Extended)->a; USE(p); }
