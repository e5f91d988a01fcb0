/* Objects whose types only a scan of the heap can find. */
#include "scenario.h"

#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
};

struct Circle : Shape {
    char body[96];
};

struct Square : Shape {
    char body[96];
};

struct Point {
    double x, y, z;
};

struct Account {
    std::string owner;
    long balance[5];
};

struct Session {
    char token[72];
};

struct Job {
    char arguments[88];
};

struct Header {
    Header *next;
    long kind, length;
};

/* C's way to derive. It is no Header, though a pointer to one leads here. */
struct Message {
    Header header;
    char text[208];
};

std::vector<std::unique_ptr<Shape>> shapes;
std::vector<Point> points;
std::map<int, Account> accounts;
std::unordered_map<long, Session> sessions;
std::list<Job> jobs;
Header *queue;

FRAME void objects()
{
    for (int i = 0; i < 211; i++)
        shapes.emplace_back(i % 2 ? (Shape *)new Circle() : new Square());
    points.resize(1009);
    for (int i = 0; i < 307; i++)
        accounts[i].owner.assign(55, 'a');
    for (int i = 0; i < 401; i++)
        sessions[i];
    jobs.resize(53);
    queue = &(new Message())->header;
}

SCENARIOS(SCENARIO(objects))
