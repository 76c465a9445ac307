// top, metrics and report.
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <climits>
#include <cmath>
#include <functional>
#include <thread>

#include "cli/client.hpp"
#include "formats/file.hpp"
#include "formats/text.hpp"
#include "formats/values.hpp"
#include "insight/names.hpp"

namespace ibshare::cli {
namespace {

struct Window {
  std::size_t columns = 10'000;
  std::size_t rows = SIZE_MAX;
};

Window measure_window() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) {
    return {size.ws_col, size.ws_row};
  }
  const char* columns = std::getenv("COLUMNS");
  return {static_cast<std::size_t>(
      formats::parse_integer(columns != nullptr ? columns : "", 1, 10'000).value_or(10'000))};
}

// Keeps whole UTF-8 characters, and every colour code so that none stays on.
std::string clip_line(std::string_view line, std::size_t columns) {
  std::string out;
  std::size_t taken = 0;
  bool in_code = false;
  for (const char byte : line) {
    in_code = in_code || byte == '\x1b';
    if (!in_code && (byte & 0xc0) != 0x80) ++taken;
    if (in_code || taken <= columns) out += byte;
    in_code = in_code && byte != 'm';
  }
  return out;
}

// The middle goes, since the end of a name holds the job or port number.
std::string abridged(const std::string& name, std::size_t columns) {
  columns = std::max<std::size_t>(8, columns);
  std::string head = clip_line(name, columns);
  if (head.size() == name.size()) return head;
  std::size_t tail = name.size() - columns / 2;
  while (tail < name.size() && (name[tail] & 0xc0) == 0x80) ++tail;
  return clip_line(name, columns - columns / 2 - 1) + "~" + name.substr(tail);
}

// What a table does without, in the order in which it gives things up. Names are cut last.
enum class Layout : std::uint8_t { whole, no_bars, no_peers, no_remarks, cut_names };

std::string fitted(const Window& window, const std::function<std::string(Layout)>& draw) {
  const auto fits = [&](std::string_view line) { return clip_line(line, window.columns) == line; };
  for (const Layout layout : {Layout::whole, Layout::no_bars, Layout::no_peers, Layout::no_remarks}) {
    if (std::string text = draw(layout); std::ranges::all_of(formats::split(text, "\n"), fits)) return text;
  }
  return draw(Layout::cut_names);
}

// With this much of the line taken by the other columns.
std::string name_cell(const std::string& name, const Window& window, Layout layout, std::size_t taken) {
  return layout == Layout::cut_names ? abridged(name, window.columns - std::min(taken, window.columns))
                                     : name;
}

std::string bar_text(double fraction, double mark = 0) {
  constexpr long width = 16;
  const auto cells = [&](double part) { return std::clamp(std::lround(part * width), 0L, width); };
  std::string bar = std::string(cells(fraction), '#') + std::string(width - cells(fraction), '.');
  if (mark > 0) bar[std::max(cells(mark), 1L) - 1] = '|';
  return bar;
}

Tone condition_tone(const std::string& condition) {
  if (condition == "under-guarantee") return Tone::bad;
  if (condition == "wrong-sl" || condition == "victim") return Tone::caution;
  return condition == "idle" || condition == "unknown" ? Tone::faint : Tone::good;
}

std::string top_tenants_text(const Json& tenants, const Window& window, Layout layout, std::size_t rows) {
  double scale = 1;
  for (const Json& tenant : tenants) {
    scale = std::max(scale, least_gbps(tenant));
    scale = std::max<double>(scale, tenant.at("guarantee_gbps"));
  }
  Table table({"TENANT", ">Gb/s", ">MIN", "", "STATE", "BOTTLENECK"});
  if (layout >= Layout::no_bars) table.hide(3);
  if (layout >= Layout::no_remarks) table.hide(5);
  for (std::size_t i = 0; i < std::min(rows, tenants.size()); ++i) {
    const Json& tenant = tenants[i];
    const std::string condition = tenant.at("condition");
    const double gbps = least_gbps(tenant);
    const double guarantee = tenant.at("guarantee_gbps");
    const Json& bottleneck = tenant.at("bottleneck");
    const Tone tone = condition_tone(condition);
    table.add({name_cell(plain(tenant.at("name")), window, layout, 31), measured_cell(tenant).text,
               guarantee > 0 ? fmt::format("{:.1f}", guarantee) : "-",
               Cell(bar_text(gbps / scale, guarantee / scale), tone), Cell(condition, tone),
               bottleneck.is_null() ? "" : plain(bottleneck.at("name"))});
  }
  return table.text() + (tenants.size() > rows ? fmt::format("and {} more\n", tenants.size() - rows) : "");
}

std::string top_links_text(const Json& links, const Window& window, Layout layout, std::size_t rows) {
  Table table({"LINK", ">Gb/s", ">LOAD", "", "CONTENDED BY"});
  if (layout >= Layout::no_bars) table.hide(3);
  if (layout >= Layout::no_remarks) table.hide(4);
  for (std::size_t i = 0; i < std::min(rows, links.size()); ++i) {
    const Json& link = links[i];
    std::string name = link.at("name");
    if (layout < Layout::no_peers) name += " -> " + link.at("behind").at("name").get<std::string>();
    const double utilization = link.at("utilization");
    const Tone tone = link.at("kind").is_null() ? Tone::good : Tone::caution;
    table.add({name_cell(name, window, layout, 13), rate_cell(link.at("gbps")),
               fmt::format("{:.0f}%", utilization * 100), Cell(bar_text(utilization), tone),
               some_of(link.at("causes").get<std::vector<std::string>>())});
  }
  return table.text();
}

// In place, it draws over the last frame, and leaves the window's last row for the cursor.
void draw_frame(const Json& frame, bool in_place) {
  constexpr std::size_t other_rows = 7;
  const Window window = measure_window();
  const std::size_t height = in_place ? window.rows : SIZE_MAX;
  const std::size_t room = std::max(height, other_rows + 2) - other_rows;
  const std::size_t link_rows = std::min({frame.at("links").size(), std::size_t{10}, room / 2});
  const std::string state = frame.at("state");
  std::string text = fmt::format(
      "{}  {}, {}\n\n", local_time(frame.at("time")).substr(11),
      paint(state, state == "degraded" ? Tone::bad : Tone::strong),
      frame.at("measuring") ? counted(frame.at("contended_links"), "contended link") : "no recent counters");
  text += fitted(window, [&](Layout layout) {
    return top_tenants_text(frame.at("tenants"), window, layout, room - link_rows);
  });
  if (link_rows > 0) {
    text += "\n" + fitted(window, [&](Layout layout) {
              return top_links_text(frame.at("links"), window, layout, link_rows);
            });
  }

  std::string out = in_place ? "\x1b[H" : "";
  std::string_view rest = text;
  for (std::size_t row = 1; !rest.empty() && row < height; ++row) {
    const std::size_t end = rest.find('\n');
    out += (in_place ? "\x1b[2K" : "") + clip_line(rest.substr(0, end), window.columns) + '\n';
    rest.remove_prefix(end + 1);
  }
  fmt::print("{}{}", out, in_place ? "\x1b[J" : "");
}

// It never changes the terminal's modes, so that it can be killed at any moment.
Result<Exit> run_top(const Arguments& arguments) {
  const bool live = isatty(STDOUT_FILENO) != 0 && !arguments.json();
  const bool endless = live || arguments.has("--interval");
  IBSHARE_TRY(count, arguments.integer("--count", 1, INT_MAX, endless ? INT_MAX : 1));
  IBSHARE_TRY(interval, arguments.as("--interval", formats::parse_duration, "1s"));
  if (interval < std::chrono::milliseconds(100))
    return fail({"--interval"}, "too short", "give 100ms or more");
  const bool in_place = live && count > 1 && takes_escapes(STDOUT_FILENO);
  for (int shown = 0; shown < count; ++shown) {
    if (shown > 0) std::this_thread::sleep_for(interval);
    const Exit code = ask_and_print(arguments, "top", {}, [&](const Json& frame) {
      if (shown > 0 && !in_place) fmt::print("\n");
      draw_frame(frame, in_place);
    });
    if (code != Exit::fine || std::fflush(stdout) != 0) return code;
  }
  return Exit::fine;
}

Result<Exit> run_metrics(const Arguments& arguments) {
  return ask_and_print(arguments, "metrics", {{"text", !arguments.json()}},
                       [](const Json& reply) { fmt::print("{}", reply.at("text").get<std::string>()); });
}

Result<Exit> run_report(const Arguments& arguments) {
  if (!arguments.has("--html") && !arguments.json())
    return fail({}, "no output is chosen", "give --html FILE or --json");
  if (arguments.has("--html")) {
    const Reply reply = ask("report", {{"html", true}});
    if (!reply) return reply.error();
    IBSHARE_CHECK(
        formats::write_file_atomically(arguments.text("--html"), reply->at("html").get<std::string>()));
  }
  if (arguments.json()) return ask_and_print(arguments, "report", {}, print_json);
  fmt::print("Wrote {}.\n", printable(arguments.text("--html")));
  return Exit::fine;
}

}  // namespace

const Command top_command{
    "top",
    "Watch tenants' rates against their guarantees, and the hottest links",
    {{"--interval", "TIME", "Between updates (default 1s)"},
     {"--count", "N", "Stop after this many (default: at Ctrl-C, or one if not on a terminal)"},
     json_option},
    run_top};

const Command metrics_command{"metrics",
                              "Print the Prometheus metrics",
                              {json_option},
                              run_metrics,
                              "ibshare metrics | grep tenant_transmit"};

const Command report_command{"report",
                             "Write a page with the fabric's load, tenants' rates and the findings",
                             {{"--html", "FILE", "Where to write the self-contained page"}, json_option},
                             run_report,
                             "ibshare report --html fabric.html"};

}  // namespace ibshare::cli
