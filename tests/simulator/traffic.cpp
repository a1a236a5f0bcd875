#include "simulator/traffic.h"

#include <bitset>
#include <fstream>
#include <unordered_map>

#include "simulator/host/kernel_interface.h"
#include "simulator/simulator.h"

namespace simulator {
namespace {

constexpr size_t kSectorBytes = 32, kPageSectors = 128;

struct Traffic {
  // By page.
  std::unordered_map<uintptr_t, std::bitset<kPageSectors>> of_block, of_launch;
  size_t sectors_of_blocks = 0;
};

}  // namespace

void end_reads_of_block() {
  auto& traffic = lasting<Traffic>();
  for (const auto& [page, sectors] : traffic.of_block) {
    traffic.sectors_of_blocks += sectors.count();
    traffic.of_launch[page] |= sectors;
  }
  if (!traffic.of_block.empty()) traffic.of_block.clear();
}

void end_reads_of_launch(const std::string& name, unsigned blocks) {
  if (!simulated_thread.notes_reads) return;
  auto& traffic = lasting<Traffic>();
  size_t sectors = 0;
  for (const auto& [page, own] : traffic.of_launch) sectors += own.count();
  std::ofstream(setting("LOADSTONE_SIMULATED_TRAFFIC", ""), std::ios::app)
      << name << ' ' << blocks << ' ' << sectors * kSectorBytes << ' ' << traffic.sectors_of_blocks * kSectorBytes
      << '\n';
  traffic = {};
}

}  // namespace simulator

// An aligned load lies within one sector.
void simulated_read(const void* address) {
  using namespace simulator;
  const uintptr_t sector = reinterpret_cast<uintptr_t>(address) / kSectorBytes;
  lasting<Traffic>().of_block[sector / kPageSectors].set(sector % kPageSectors);
}
