// Plays the processor and the mains for the bench of live.py, under CXXRTL.
// Usage: live_driver CYCLES_A_SAMPLE SAMPLING_ADDRESS, in a folder with the file `samples`: for each, four
// words of codes and one of the converter's faults. The first is there at the first rise of CONVST.
//
// Each command on standard input is three 32-bit words. Its answer is the words that were read, and then the
// cycle in two words, whether the samples have ended, and the converter's violations.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// cxxrtl_source.py wraps each part of the design's evaluation in this.
template <class Part> [[gnu::noinline]] static void apart(Part part) { part(); }

#include "bench.cc"

enum Command : uint32_t { READ, WRITE, IDLE };  // with an address and a count, an address and a word, or cycles
constexpr size_t SAMPLE_WORDS = 5;
constexpr int PATIENCE = 100;  // cycles for an access

class Board {
  public:
    Board(double cycles_a_sample, uint32_t sampling) : cycles_a_sample(cycles_a_sample), sampling(sampling) {
        std::ifstream file("samples", std::ios::binary | std::ios::ate);
        samples.resize(static_cast<size_t>(file.tellg()) / 4);
        file.seekg(0).read(reinterpret_cast<char *>(samples.data()), 4 * samples.size());
        present(0);
        for (int n = 0; n < 8; n++) {
            bench->p_aresetn.set(n >= 4);
            tick([] {});
        }
    }

    uint32_t read(uint32_t address) {
        uint32_t word = 0;
        bench->p_address.set(address);
        access(bench->p_reading, [&] { word = bench->p_rdata.get<uint32_t>(); });
        return word;
    }

    void write(uint32_t address, uint32_t word) {
        bench->p_address.set(address);
        bench->p_wdata.set(word);
        access(bench->p_writing, [] {});
    }

    void idle() { tick([] {}); }

    // Call this between accesses. The sampling is stopped once the last sample is in the core.
    void end_if_due() {
        if (!ended && first && place() > samples.size() / SAMPLE_WORDS + 0.25) {
            ended = true;
            write(sampling, 0);
        }
    }

    std::vector<uint32_t> state() const { return {uint32_t(cycle), uint32_t(cycle >> 32), ended, violations}; }

  private:
    const std::unique_ptr<cxxrtl_design::p_bench> bench = std::make_unique<cxxrtl_design::p_bench>();
    const double cycles_a_sample;
    const uint32_t sampling;
    std::vector<uint32_t> samples;
    uint64_t cycle = 0, first = 0;
    uint32_t violations = 0;
    bool ended = false;

    double place() const { return (cycle - first) / cycles_a_sample; }

    void present(size_t number) {
        const uint32_t *sample = &samples[std::min(number * SAMPLE_WORDS, samples.size() - SAMPLE_WORDS)];
        std::copy_n(sample, SAMPLE_WORDS - 1, bench->p_codes.data);
        bench->p_faults.set(sample[SAMPLE_WORDS - 1]);
    }

    // Runs one cycle, and calls `observe` while the outputs are as they were before its clock edge.
    template <class Observe> void tick(Observe observe) {
        if (first)
            present(static_cast<size_t>(place() + 0.02));  // a little early, as the mains would be
        bench->prev_p_clk.set(false);
        bench->p_clk.set(true);
        if (!bench->eval())
            throw std::logic_error("the design has a combinational loop");
        if (!first && bench->p_converting.get<bool>())
            first = cycle;
        violations = bench->p_violations.get<uint32_t>();
        observe();
        bench->commit();
        cycle++;
    }

    template <class Observe> void access(cxxrtl::value<1> &request, Observe observe) {
        bool asking = true, answered = false;
        for (int waited = 0; !answered; waited++) {
            if (waited == PATIENCE)
                throw std::runtime_error("the core does not answer on its bus");
            request.set(asking);
            tick([&] {
                asking = asking && !bench->p_taken.get<bool>();
                answered = bench->p_answered.get<bool>();
                observe();
            });
        }
    }
};

int main(int, char **argv) {
    Board board(std::stod(argv[1]), std::stoul(argv[2]));
    for (uint32_t command[3]; std::fread(command, 4, 3, stdin) == 3;) {
        std::vector<uint32_t> answer;
        for (uint32_t n = 0; n < (command[0] == WRITE ? 1 : command[2]); n++) {
            board.end_if_due();
            if (command[0] == READ)
                answer.push_back(board.read(command[1]));
            else if (command[0] == WRITE)
                board.write(command[1], command[2]);
            else
                board.idle();
        }
        for (const uint32_t word : board.state())
            answer.push_back(word);
        std::fwrite(answer.data(), 4, answer.size(), stdout);
        std::fflush(stdout);
    }
}
