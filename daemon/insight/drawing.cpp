#include "insight/drawing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "insight/switch_labels.hpp"
#include "insight/tiers.hpp"

namespace ibshare::insight {
namespace {

// In pixels. A fabric too wide for the page scrolls.
constexpr double page_width = 1120;
constexpr double label_width = 76;
constexpr double narrowest_slot = 15;  // has room for an upright label
constexpr double flat_height = 22;     // of a switch whose label is not upright
constexpr double letter_width = 6.2;   // of the style sheet's labels
constexpr double top_margin = 14;
// More coloured links than this hide each other.
constexpr std::size_t most_coloured_links = 250;

// The upper ends of the style sheet's classes l0 to l3; l4 is the rest.
constexpr std::array<double, 4> load_steps{0.01, 0.4, 0.7, 0.9};

std::string load_class(double fraction) {
  return fmt::format("l{}", std::ranges::upper_bound(load_steps, fraction) - load_steps.begin());
}

struct Point {
  double x = 0;
  double y = 0;
};

class Drawing {
 public:
  Drawing(const Status& status, View& view)
      : status_(status),
        view_(view),
        fabric_(status.fabric()),
        tiers_(arrange_in_tiers(fabric_)),
        labels_(label_switches(fabric_)),
        loads_(fabric_.ports().size()),
        centres_(fabric_.nodes().size()),
        heights_(fabric_.nodes().size()),
        host_centres_(fabric_.ports().size()) {
    for (const PortId port : fabric_.ports().ids()) {
      const auto& link = status.deployment->plan.links[port];
      if (status.report == nullptr && link) loads_[port] = link->promised / status.capacity(port);
    }
    if (status.report == nullptr) return;
    for (const control::LinkLoad& load : status.report->loads) {
      loads_[load.port] = std::min(1.0, load.gbps / status.capacity(load.port));
    }
  }

  void draw(std::span<const Tree> marked) {
    if (tiers_.empty()) return;
    place_switches();
    draw_links();
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) draw_tier(tier);
    view_["height"] = fixed(draw_hosts() + 14, 0);
    view_["width"] = fixed(label_width + width_, 0);
    view_["wide"] = label_width + width_ > page_width;
    draw_marks(marked);
    draw_scale();
  }

 private:
  // Adds a shape to one of the template's lists.
  void put(const char* list, Point at, Fields shape) {
    shape.insert({{"x", fixed(at.x, 1)}, {"y", fixed(at.y, 1)}});
    append(view_, list, shape);
  }

  [[nodiscard]] double slot(std::size_t tier) const { return width_ / tiers_[tier].size(); }
  [[nodiscard]] double box_width(std::size_t tier) const { return std::min(210.0, slot(tier) * 0.88); }
  [[nodiscard]] double foot_of(NodeId node) const { return centres_[node].y + heights_[node] / 2 + 6; }
  [[nodiscard]] const char* measure() const { return status_.report != nullptr ? "load" : "promised"; }

  void place_switches() {
    for (const auto& tier : tiers_) width_ = std::max(width_, narrowest_slot * tier.size());
    const double gap = std::max(80.0, 360.0 / tiers_.size()) - flat_height;
    // Room for the arcs between switches of the top tier, where that is the only one.
    double top = top_margin + (tiers_.size() == 1 ? 50 : 0);
    for (std::size_t tier = tiers_.size(); tier-- > 0;) {
      std::size_t letters = 0;
      for (const NodeId node : tiers_[tier]) letters = std::max(letters, labels_[node].size());
      const double length = letters * letter_width + 8;
      const double height = length <= box_width(tier) ? flat_height : std::max(length, flat_height + 1);
      for (std::size_t place = 0; place < tiers_[tier].size(); ++place) {
        centres_[tiers_[tier][place]] = {label_width + (place + 0.5) * slot(tier), top + height / 2};
        heights_[tiers_[tier][place]] = height;
      }
      top += height + gap;
    }
  }

  // From the edge of a port's switch to that of its peer's. Within a tier it is an arc through `middle`.
  struct Course {
    Point from, middle, to;
    bool arc = false;
  };

  [[nodiscard]] Course course_of(PortId port) const {
    Point from = centres_[fabric_[port].node];
    Point to = centres_[fabric_[fabric_[port].peer].node];
    const bool arc = from.y == to.y;
    const double down = from.y < to.y ? 0.5 : -0.5;
    from.y += down * heights_[fabric_[port].node];
    to.y += (arc ? down : -down) * heights_[fabric_[fabric_[port].peer].node];
    return {
        from, {(from.x + to.x) / 2, (from.y + to.y) / 2 - (arc ? std::min(45.0, from.y - 2) : 0)}, to, arc};
  }

  [[nodiscard]] std::string path_of(PortId port) const {
    const auto [from, middle, to, arc] = course_of(port);
    const std::string bend = arc ? fmt::format("Q{:.0f} {:.0f} ", middle.x, 2 * middle.y - from.y) : "L";
    return fmt::format("M{:.1f} {:.0f}{}{:.1f} {:.0f}", from.x, from.y, bend, to.x, to.y);
  }

  // One line for all the cables between two switches, coloured by the fullest direction of any.
  void draw_links() {
    std::map<std::pair<NodeId, NodeId>, PortId> fullest;
    for (const PortId port : fabric_.ports().ids()) {
      const Port& end = fabric_[port];
      if (!end.linked() || !fabric_[end.node].is_switch() || !fabric_.node_of(end.peer).is_switch()) continue;
      PortId& best = fullest.try_emplace(std::minmax(end.node, fabric_[end.peer].node), port).first->second;
      if (loads_[port] > loads_[best]) best = port;
    }
    std::string wires;
    std::vector<PortId> loaded;
    for (const auto& [ends, port] : fullest) {
      wires += path_of(port);
      if (loads_[port] >= load_steps[0]) loaded.push_back(port);
    }
    view_["wires"] = wires;
    view_["ink"] = fixed(std::clamp(4 / std::sqrt(fullest.size() + 1.0), 0.1, 0.8), 2);
    std::ranges::stable_sort(loaded, {}, [&](PortId port) { return loads_[port]; });
    // Of links with the same load, as planned ones often are, none is to be singled out.
    if (loaded.size() > most_coloured_links) {
      const double cut = loads_[loaded[loaded.size() - most_coloured_links - 1]];
      const std::size_t left_out = std::erase_if(loaded, [&](PortId port) { return loads_[port] <= cut; });
      view_["thinned"] = Fields{{"loaded", std::to_string(loaded.size() + left_out)},
                                {"coloured", std::to_string(loaded.size())}};
    }
    for (const PortId port : loaded) {
      const double stroke = (loaded.size() > 60 ? 0.2 : 1) * (1 + 2 * std::min(1.0, loads_[port]));
      append(
          view_, "links",
          {{"colour", load_class(loads_[port])},
           {"stroke", fixed(stroke, 1)},
           {"path", path_of(port)},
           {"tip", fmt::format("{}: {:.0f}% {}", link_name(fabric_, port), loads_[port] * 100, measure())}});
    }
  }

  void draw_tier(std::size_t tier) {
    constexpr std::array names{"Leaves", "Spines", "Cores"};
    const std::string label = tier < names.size() ? names[tier] : fmt::format("Tier {}", tier + 1);
    put("labels", centres_[tiers_[tier][0]],
        {{"name", label}, {"count", std::to_string(tiers_[tier].size())}});
    const double width = box_width(tier);
    for (const NodeId node : tiers_[tier]) {
      const auto ports = std::span(loads_).subspan(raw(fabric_[node].port0), fabric_[node].port_count + 1U);
      const auto fullest = std::ranges::max_element(ports);
      const Point at = centres_[node];
      const std::string colour = load_class(*fullest);
      std::string tip = fmt::format("{} ({})", node_name(fabric_[node]), to_string(fabric_[node].guid));
      if (*fullest > 0)
        tip += fmt::format(": port {} has {:.0f}% {}", fullest - ports.begin(), *fullest * 100, measure());
      put("switches", {at.x - width / 2, at.y - heights_[node] / 2},
          {{"colour", colour},
           {"w", fixed(width, 1)},
           {"h", fixed(heights_[node], 1)},
           {"r", fixed(std::min(4.0, width / 6), 1)},
           {"tip", tip}});
      put("names", at,
          {{"colour", colour}, {"name", labels_[node]}, {"upright", heights_[node] > flat_height}});
    }
  }

  void draw_host(PortId host, Point corner, double cell) {
    const double sent = loads_[host];
    const double received = loads_[fabric_[host].peer];
    const std::vector<TenantId>& tenants = status_.deployment->members.tenants[host];
    const bool measured = status_.report != nullptr;
    const double size = cell > 6 ? cell - 2 : cell - 0.7;
    host_centres_[host] = {corner.x + cell / 2, corner.y + cell / 2};
    std::string tip = fmt::format("{} ({})", fabric_.name(host), some_tenants(status_, tenants));
    if (measured) tip += fmt::format(": sends {:.0f}%, receives {:.0f}%", sent * 100, received * 100);
    const std::string colour =
        measured ? load_class(std::max(sent, received)) : tenant_class(tenants.front());
    put("hosts", {corner.x + (cell - size) / 2, corner.y + (cell - size) / 2},
        {{"colour", colour}, {"w", fixed(size, 1)}, {"tip", tip}});
  }

  // A block of cells under each switch that has hosts. Returns the lowest edge.
  double draw_hosts() {
    const double top = foot_of(tiers_[0][0]);
    double bottom = top + 36;
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
      const double room = box_width(tier);
      const double cell = std::clamp(room / 4, 6.0, 17.0);
      for (const NodeId node : tiers_[tier]) {
        const std::vector<PortId> hosts = hosts_on(fabric_, node);
        const std::size_t columns = std::min(hosts.size(), static_cast<std::size_t>(room / cell + 1e-9));
        const Point block{centres_[node].x - columns * cell / 2, foot_of(node)};
        for (std::size_t i = 0; i < hosts.size(); ++i) {
          const std::size_t row = i / columns;
          draw_host(hosts[i], {block.x + i % columns * cell, block.y + row * cell}, cell);
          bottom = std::max(bottom, block.y + (row + 1) * cell);
        }
      }
    }
    put("labels", {0, top + 20},
        {{"name", "Host ports"}, {"count", std::to_string(fabric_.host_ports().size())}});
    return bottom;
  }

  void draw_marks(std::span<const Tree> marked) {
    for (std::size_t number = marked.size(); number > 0; --number) {
      const Tree& tree = marked[number - 1];
      const PortId port = tree.root->port;
      const PortId host = tree.kind == RootKind::sender ? port : fabric_[port].peer;
      const Point at = tree.kind == RootKind::trunk ? course_of(port).middle : host_centres_[host];
      if (at.x == 0) continue;  // behind it is a router or an aggregation node, which are not drawn
      put("marks", at, {{"tip", link_name(fabric_, port)}, {"number", std::to_string(number)}});
    }
  }

  void draw_scale() {
    const auto step = [&](double from, const std::string& label) {
      append(view_, "scale", {{"colour", load_class(from)}, {"label", label}});
    };
    step(0, status_.report != nullptr ? "idle" : "none");
    for (std::size_t i = 1; i < load_steps.size(); ++i)
      step(load_steps[i - 1], fmt::format("to {:.0f}%", load_steps[i] * 100));
    step(load_steps.back(), fmt::format("over {:.0f}%", load_steps.back() * 100));
  }

  const Status& status_;
  View& view_;
  const Fabric& fabric_;
  std::vector<std::vector<NodeId>> tiers_;
  ByNode<std::string> labels_;
  ByPort<double> loads_;  // fractions of each link
  ByNode<Point> centres_;
  ByNode<double> heights_;
  ByPort<Point> host_centres_;
  double width_ = page_width - label_width;
};

}  // namespace

void draw_fabric(const Status& status, std::span<const Tree> marked, View& view) {
  Drawing(status, view).draw(marked);
}

}  // namespace ibshare::insight
