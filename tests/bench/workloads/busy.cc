// Keeps the C++ library busy, in two threads, for as many seconds of CPU time as the argument says.
// Prints its CPU time, and its rounds of work for each second of wall time.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static std::atomic<unsigned> n_rounds;

static std::vector<std::string>
make_words (std::minstd_rand &random)
{
  std::vector<std::string> words (2000);

  for (std::string &word : words)
    {
      std::ostringstream text;

      text << "word" << random () % 500 << '-' << std::hex << random ();
      word = text.str ();
    }
  std::sort (words.begin (), words.end ());
  return words;
}

static void
work (double seconds)
{
  const std::regex pattern ("word([0-9]+)-[0-9a-f]*");
  std::minstd_rand random (std::random_device{}()); // small, so that stacks fit in perf's 8 KB

  for (; static_cast<double> (std::clock ()) < seconds * CLOCKS_PER_SEC; n_rounds++)
    {
      std::map<int, std::vector<std::string>> groups;
      std::smatch match;

      for (const std::string &word : make_words (random))
        if (std::regex_match (word, match, pattern))
          groups[std::stoi (match[1])].push_back (word);
      for (int key = 0; key < 500; key++)
        try
          {
            groups.at (key).clear ();
          }
        catch (const std::out_of_range &)
          {
            groups[key].emplace_back ("missing");
          }
    }
}

int
main (int argc, char **argv)
{
  const double seconds = argc > 1 ? std::stod (argv[1]) : 1;
  const auto start = std::chrono::steady_clock::now ();
  std::thread other (work, seconds);

  work (seconds);
  other.join ();

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now () - start;

  std::printf ("%f %f\n", static_cast<double> (std::clock ()) / CLOCKS_PER_SEC, n_rounds / elapsed.count ());
}
