#include "insight/drawing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "insight/markup.hpp"
#include "insight/tiers.hpp"

namespace ibshare::insight {
namespace {

// In pixels. A fabric too wide for the page scrolls.
constexpr double page_width = 1120;
constexpr double label_width = 76;
constexpr double narrowest_slot = 2.6;
constexpr double switch_height = 22;
constexpr double top_margin = 14;
// More coloured links than this hide each other.
constexpr std::size_t most_coloured_links = 250;

// The upper ends of the style sheet's classes l0 to l3; l4 is the rest.
constexpr std::array<double, 4> load_steps{0.01, 0.4, 0.7, 0.9};

int load_class(double fraction) {
  return std::ranges::upper_bound(load_steps, fraction) - load_steps.begin();
}

struct Point {
  double x = 0;
  double y = 0;
};

class Drawing {
 public:
  explicit Drawing(const Status& status)
      : status_(status),
        fabric_(status.fabric()),
        tiers_(arrange_in_tiers(fabric_)),
        loads_(fabric_.ports().size()),
        centres_(fabric_.nodes().size()),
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

  std::string draw(std::span<const Tree> marked) {
    if (tiers_.empty()) return "<p>This subnet has no switch.</p>\n";
    place_switches();
    draw_links();
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) draw_tier(tier);
    const double bottom = draw_hosts();
    draw_marks(marked);
    return fmt::format(
        "<div class=scroll><svg role=img aria-label='The fabric by tier' viewBox='0 0 {0:.0f} {1:.0f}' "
        "style='min-width:{0:.0f}px'>\n{2}</svg></div>\n{3}",
        label_width + width_, bottom + 14, svg_, legend());
  }

 private:
  template <class... Values>
  void put(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(svg_), format, std::forward<Values>(values)...);
  }

  [[nodiscard]] double slot(std::size_t tier) const { return width_ / tiers_[tier].size(); }
  [[nodiscard]] const char* measure() const { return status_.report != nullptr ? "load" : "promised"; }

  void place_switches() {
    for (const auto& tier : tiers_) width_ = std::max(width_, narrowest_slot * tier.size());
    const double step = std::max(80.0, 360.0 / tiers_.size());
    // Room for the arcs between switches of the top tier, where that is the only one.
    const double top = top_margin + switch_height / 2 + (tiers_.size() == 1 ? 50 : 0);
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
      for (std::size_t place = 0; place < tiers_[tier].size(); ++place) {
        centres_[tiers_[tier][place]] = {label_width + (place + 0.5) * slot(tier),
                                         top + (tiers_.size() - 1 - tier) * step};
      }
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
    const double edge = from.y < to.y ? switch_height / 2 : -switch_height / 2;
    from.y += edge;
    to.y += arc ? edge : -edge;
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
    const double ink = std::clamp(4 / std::sqrt(fullest.size() + 1.0), 0.1, 0.8);
    put("<path class=wire opacity={:.2f} d='", ink);
    std::vector<PortId> loaded;
    for (const auto& [ends, port] : fullest) {
      svg_ += path_of(port);
      if (load_class(loads_[port]) > 0) loaded.push_back(port);
    }
    svg_ += "'/>\n";
    std::ranges::stable_sort(loaded, {}, [&](PortId port) { return loads_[port]; });
    loaded_links_ = loaded.size();
    // Of links with the same load, as planned ones often are, none is to be singled out.
    if (loaded.size() > most_coloured_links) {
      const double cut = loads_[loaded[loaded.size() - most_coloured_links - 1]];
      std::erase_if(loaded, [&](PortId port) { return loads_[port] <= cut; });
    }
    coloured_links_ = loaded.size();
    for (const PortId port : loaded) {
      put("<path class='link l{}' stroke-width={:.1f} d='{}'><title>{}: {:.0f}% {}</title></path>\n",
          load_class(loads_[port]), (loaded.size() > 60 ? 0.2 : 1) * (1 + 2 * std::min(1.0, loads_[port])),
          path_of(port), escaped(link_name(fabric_, port)), loads_[port] * 100, measure());
    }
  }

  void draw_row_label(double y, std::string_view name, std::size_t count) {
    put("<text x=0 y={:.0f}>{}</text><text class=faint x=0 y={:.0f}>{}</text>\n", y - 1, name, y + 12, count);
  }

  void draw_tier(std::size_t tier) {
    constexpr std::array<std::string_view, 3> names{"Leaves", "Spines", "Cores"};
    draw_row_label(centres_[tiers_[tier][0]].y,
                   tier < names.size() ? std::string(names[tier]) : fmt::format("Tier {}", tier + 1),
                   tiers_[tier].size());
    const double width = std::min(170.0, slot(tier) * 0.84);
    for (const NodeId node : tiers_[tier]) {
      const auto ports = std::span(loads_).subspan(raw(fabric_[node].port0), fabric_[node].port_count + 1U);
      const auto fullest = std::ranges::max_element(ports);
      const std::string name = node_name(fabric_[node]);
      const Point at = centres_[node];
      put("<rect class='box l{}' x={:.1f} y={:.0f} width={:.1f} height={} rx={:.1f} ><title>{}",
          load_class(*fullest), at.x - width / 2, at.y - switch_height / 2, width, switch_height,
          std::min(4.0, width / 6), escaped(name));
      if (*fullest > 0) put(": port {} has {:.0f}% {}", fullest - ports.begin(), *fullest * 100, measure());
      svg_ += "</title></rect>\n";
      constexpr double letter_width = 6.6;
      if (name.size() * letter_width > width - 2) continue;
      put("<text class='name l{}' x={:.1f} y={:.0f}>{}</text>\n", load_class(*fullest), at.x, at.y + 4,
          escaped(name));
    }
  }

  void draw_host(PortId host, Point corner, double cell) {
    const double sent = loads_[host];
    const double received = loads_[fabric_[host].peer];
    const std::vector<TenantId>& tenants = status_.deployment->members.tenants[host];
    const bool measured = status_.report != nullptr;
    const double size = cell > 6 ? cell - 2 : cell - 0.7;
    host_centres_[host] = {corner.x + cell / 2, corner.y + cell / 2};
    put("<rect class={} x={:.1f} y={:.1f} width={:.1f} height={:.1f} ><title>{} ({})",
        measured ? fmt::format("l{}", load_class(std::max(sent, received))) : tenant_class(tenants.front()),
        corner.x + (cell - size) / 2, corner.y + (cell - size) / 2, size, size, escaped(fabric_.name(host)),
        escaped(some_tenants(status_, tenants)));
    if (measured) put(": sends {:.0f}%, receives {:.0f}%", sent * 100, received * 100);
    svg_ += "</title></rect>\n";
  }

  // A block of cells under each switch that has hosts. Returns the lowest edge.
  double draw_hosts() {
    const double top = centres_[tiers_[0][0]].y + switch_height / 2 + 6;
    double bottom = top + 36;
    for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
      const double room = slot(tier) > 12 ? std::min(slot(tier) * 0.84, 170.0) : slot(tier);
      const double cell = std::min(room, std::clamp(room / 4, 6.0, 17.0));
      for (const NodeId node : tiers_[tier]) {
        const std::vector<PortId> hosts = hosts_on(fabric_, node);
        const std::size_t columns = std::min(hosts.size(), static_cast<std::size_t>(room / cell + 1e-9));
        const Point block{centres_[node].x - columns * cell / 2, centres_[node].y + switch_height / 2 + 6};
        for (std::size_t i = 0; i < hosts.size(); ++i) {
          const std::size_t row = i / columns;
          draw_host(hosts[i], {block.x + i % columns * cell, block.y + row * cell}, cell);
          bottom = std::max(bottom, block.y + (row + 1) * cell);
        }
      }
    }
    draw_row_label(top + 20, "Host ports", fabric_.host_ports().size());
    return bottom;
  }

  void draw_marks(std::span<const Tree> marked) {
    for (std::size_t number = marked.size(); number > 0; --number) {
      const Tree& tree = marked[number - 1];
      const PortId port = tree.root->port;
      const PortId host = tree.kind == RootKind::sender ? port : fabric_[port].peer;
      const Point at = tree.kind == RootKind::trunk ? course_of(port).middle : host_centres_[host];
      if (at.x == 0) continue;  // behind it is a router or an aggregation node, which are not drawn
      put("<g class=mark><title>{0}</title><circle cx={1:.1f} cy={2:.1f} r=9 /><text x={1:.1f} "
          "y={3:.1f}>{4}</text></g>\n",
          escaped(link_name(fabric_, port)), at.x, at.y, at.y + 4, number);
    }
  }

  [[nodiscard]] std::string legend() const {
    const bool measured = status_.report != nullptr;
    std::string out = fmt::format("<p class=legend>{}: <i class=l0></i>{}",
                                  measured ? "Load" : "Promised by guarantees", measured ? "idle" : "none");
    for (std::size_t step = 1; step < load_steps.size(); ++step) {
      out += fmt::format(" <i class=l{}></i>to {:.0f}%", step, load_steps[step] * 100);
    }
    out += fmt::format(" <i class=l4></i>over {:.0f}%<br>A switch has the colour of its fullest port",
                       load_steps.back() * 100);
    out += measured ? ". " : ", and a host that of its tenant. ";
    if (coloured_links_ < loaded_links_) {
      out += fmt::format("Of {} links with a figure, only the {} that stand out are coloured. ",
                         loaded_links_, coloured_links_);
    }
    return out + "Point at anything for its name.</p>\n";
  }

  const Status& status_;
  const Fabric& fabric_;
  std::vector<std::vector<NodeId>> tiers_;
  ByPort<double> loads_;  // fractions of each link
  ByNode<Point> centres_;
  ByPort<Point> host_centres_;
  double width_ = page_width - label_width;
  std::size_t loaded_links_ = 0;
  std::size_t coloured_links_ = 0;
  std::string svg_;
};

}  // namespace

std::string draw_fabric(const Status& status, std::span<const Tree> marked) {
  return Drawing(status).draw(marked);
}

}  // namespace ibshare::insight
