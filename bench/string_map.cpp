// Builds and drops a large map of strings: nearly all of its time goes to allocating and freeing.
// string_map [COUNT [KEY_STEP [threaded|elsewhere]]] prints the seconds that took.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

int main(int argc, char **argv)
{
    unsigned count = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1000000;
    unsigned step = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 2654435761u;
    std::string where = argc > 3 ? argv[3] : "";
    if (where == "threaded")
        std::thread([] {}).join();
    auto work = [=] {
        std::map<std::string, std::string> map;
        for (unsigned i = 0; i < count; i++)
            map["a key too long to be stored inline " + std::to_string(i * step)] =
                "a value too long to be stored inline " + std::to_string(i);
    };
    auto start = std::chrono::steady_clock::now();
    if (where == "elsewhere")
        std::thread(work).join();
    else
        work();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::printf("%.3f\n", taken.count());
}
