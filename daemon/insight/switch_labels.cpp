#include "insight/switch_labels.hpp"

#include <map>

namespace ibshare::insight {
namespace {

constexpr std::size_t longest_label = 31;  // bytes

// A managed NVIDIA switch calls itself "MF0;NAME:MODEL/U1", and a director's chip "MF0;NAME:MODEL/L01/U2".
std::string without_wrapping(const std::string& description) {
  const std::size_t colon = description.rfind(':');
  const std::size_t slash = description.find('/', colon);
  if (!description.starts_with("MF0;") || slash == std::string::npos) return description;
  const std::string chip = description.substr(slash);
  return description.substr(4, colon - 4) + (chip == "/U1" ? "" : chip);
}

// Names differ at their ends.
std::string cut_at_front(const std::string& label) {
  if (label.size() <= longest_label) return label;
  std::size_t first = label.size() - (longest_label - 1);
  while ((label[first] & 0xc0) == 0x80) ++first;  // inside a character
  return "~" + label.substr(first);
}

}  // namespace

ByNode<std::string> label_switches(const Fabric& fabric) {
  ByNode<std::string> labels(fabric.nodes().size());
  std::map<std::string, int> uses{{"", 1}};
  for (const NodeId node : fabric.switches())
    ++uses[labels[node] = cut_at_front(without_wrapping(printable(fabric[node].description)))];
  for (const NodeId node : fabric.switches()) {
    if (uses[labels[node]] > 1) labels[node] = to_string(fabric[node].guid);
  }
  return labels;
}

}  // namespace ibshare::insight
