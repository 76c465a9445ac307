#include <fmt/format.h>

#include <cmath>

#include "lab/cli/compare.hpp"
#include "lab/cli/try_command.hpp"

namespace ibshare::lab {
namespace {

// The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array<std::string_view, 10> palette{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
                                                   "#d55e00", "#f0e442", "#7f7f7f", "#6a51a3", "#8c6d31"};
constexpr double plot_width = 370;
constexpr double plot_height = 150;
constexpr double cell_width = plot_width + 60;
constexpr double cell_height = plot_height + 72;
constexpr double left_margin = 52;
constexpr std::size_t panel_columns = 2;
constexpr std::size_t most_points = 370;

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes = {}) {
  std::string escaped;
  for (const char c : printable(text)) escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, escaped);
}

// 1, 2, 2.5 or 5 times a power of ten, for about five ticks.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {1.0, 2.0, 2.5, 5.0}) {
    if (range <= 5.05 * factor * power) return factor * power;
  }
  return 10 * power;
}

// The running sum of the series, bottom first, averaged down to what a panel can show.
std::vector<std::vector<Gbps>> stacked(const Outcome& outcome) {
  std::vector<std::vector<Gbps>> layers;
  for (const Series& series : outcome.series) {
    const std::size_t points = std::min(series.gbps.size(), most_points);
    std::vector<Gbps> layer = layers.empty() ? std::vector<Gbps>(points) : layers.back();
    for (std::size_t i = 0; i < points; ++i) {
      const std::size_t first = i * series.gbps.size() / points;
      const std::size_t last = (i + 1) * series.gbps.size() / points;
      for (std::size_t k = first; k < last; ++k)
        layer[i] += series.gbps[k] / static_cast<double>(last - first);
    }
    layers.push_back(std::move(layer));
  }
  return layers;
}

std::string axes(double milliseconds, Gbps top) {
  std::string out;
  for (int i = 0; i * tick_step(top) <= top * 1.001; ++i) {
    const double y = plot_height * (1 - i * tick_step(top) / top);
    out += fmt::format("<path d='M0 {:.1f}h{}' stroke='#000' stroke-opacity='.14'/>\n", y, plot_width);
    out += svg_text(-6, y + 4, fmt::format("{:g}", i * tick_step(top)), "text-anchor='end'");
  }
  const double step = tick_step(milliseconds);
  for (int i = 0; i * step <= milliseconds * 1.001; ++i) {
    const bool last = (i + 1) * step > milliseconds * 1.001;
    out += svg_text(plot_width * i * step / milliseconds, plot_height + 17,
                    fmt::format("{:g}{}", i * step, last ? " ms" : ""), "text-anchor='middle'");
  }
  return out;
}

std::string panel(const Contender& contender, double milliseconds, Gbps top) {
  std::string out = svg_text(0, -12, contender.scheme.title, "font-size='14' font-weight='bold' fill='#111'");
  out += svg_text(plot_width, -12, fmt::format("mean {:.1f} Gb/s", contender.outcome.total()),
                  "text-anchor='end'");
  const auto layers = stacked(contender.outcome);
  // Top first, so that each lower layer paints over the one above.
  for (std::size_t layer = layers.size(); layer-- > 0;) {
    out += fmt::format("<path fill='{}' d='M0 {}", palette[layer % palette.size()], plot_height);
    const std::vector<Gbps>& rates = layers[layer];
    for (std::size_t i = 0; i < rates.size(); ++i) {
      out += fmt::format("V{:.1f}H{:.1f}", plot_height * (1 - rates[i] / top),
                         plot_width * static_cast<double>(i + 1) / static_cast<double>(rates.size()));
    }
    out += fmt::format("V{}z'/>\n", plot_height);
  }
  return out + axes(milliseconds, top);
}

// Moves `y` past it.
std::string legend(const std::vector<std::string>& names, double width, double& y) {
  std::string out;
  double x = left_margin;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const double item_width = 36 + 7 * static_cast<double>(names[i].size());
    if (x > left_margin && x + item_width > width) {
      x = left_margin;
      y += 18;
    }
    out += fmt::format("<rect x='{}' y='{}' width='12' height='12' rx='2' fill='{}'/>\n", x, y - 10,
                       palette[i % palette.size()]);
    out += svg_text(x + 17, y, names[i]);
    x += item_width;
  }
  return out;
}

// One tenant's three. Moves `y` past them.
std::string bars(std::string_view name, const Trial::Rates& rates, double& y) {
  constexpr double left = 230, longest = 450, pitch = 13;
  constexpr std::size_t most_letters = 30;
  const Gbps most = std::max({rates.asked, rates.managed, rates.unmanaged, 0.001});
  const std::string shown = name.size() > most_letters
                                ? "\u2026" + std::string(name.substr(name.size() - most_letters))
                                : std::string(name);
  std::string out = svg_text(left - 10, y + pitch + 10, shown, "text-anchor='end'");
  std::size_t colour = 0;
  for (const Gbps rate : {rates.asked, rates.managed, rates.unmanaged}) {
    out += fmt::format("<rect x='{}' y='{}' width='{:.1f}' height='{}' fill='{}'/>\n", left, y,
                       longest * rate / most, pitch - 2, palette[colour++]);
    out += svg_text(left + longest * rate / most + 5, y + 10, fmt::format("{:.1f}", rate), "font-size='11'");
    y += pitch;
  }
  return out;
}

std::string svg_document(double width, double height, const std::string& body) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#444'>\n"
      "<rect width='100%' height='100%' fill='#fff'/>\n{2}</svg>\n",
      width, height, body);
}

}  // namespace

std::string compare_svg(const Scenario& scenario, const std::vector<Contender>& contenders) {
  Gbps peak = 0.001;
  for (const Contender& contender : contenders) {
    for (const auto& layer : stacked(contender.outcome)) peak = std::max(peak, std::ranges::max(layer));
  }
  // A full link's edge effects should not add a whole tick.
  const Gbps top = std::ceil(peak * 0.99 / tick_step(peak)) * tick_step(peak);
  const double milliseconds = seconds(scenario.duration / scenario.period * scenario.period) * 1000;
  const double width = cell_width * panel_columns + left_margin - 24;

  const std::string name = std::filesystem::path(scenario.file).stem().string();
  std::string body = svg_text(left_margin, 28, name + ": throughput in Gb/s, simulated",
                              "font-size='16' font-weight='bold' fill='#111'");
  double y = 52;
  body += legend(scenario.names(), width, y);
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    const std::size_t column = i % panel_columns;
    if (column == 0) y += i == 0 ? 46 : cell_height;
    body += fmt::format("<g transform='translate({} {})'>\n{}</g>\n",
                        left_margin + cell_width * static_cast<double>(column), y,
                        panel(contenders[i], milliseconds, top));
  }
  return svg_document(width, y + plot_height + 34, body);
}

std::string trials_svg(const policy::Policy& policy, const std::vector<Trial>& trials) {
  constexpr std::size_t most_tenants = 12;
  constexpr double width = 760;
  std::string body = svg_text(left_margin, 28, "Gb/s of each tenant, simulated; each has its own scale",
                              "font-size='16' font-weight='bold' fill='#111'");
  double y = 52;
  body += legend({"Asked", "Managed", "Unmanaged"}, width, y);
  for (const Trial& trial : trials) {
    std::vector<Trial::Rates> tenants = trial.tenants;
    std::ranges::stable_sort(tenants, std::greater(), &Trial::Rates::asked);
    const bool cut = tenants.size() > most_tenants;
    if (cut) tenants.resize(most_tenants);
    body += svg_text(left_margin, y += 34, trial_title(trial) + (cut ? "; the largest tenants" : ""),
                     "font-size='14' font-weight='bold' fill='#111'");
    for (const Trial::Rates& rates : tenants) body += bars(policy.tenants[rates.tenant].name, rates, y += 12);
  }
  return svg_document(width, y + 24, body);
}

}  // namespace ibshare::lab
