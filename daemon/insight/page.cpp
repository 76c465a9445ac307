#include "insight/page.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "insight/drawing.hpp"
#include "insight/overview.hpp"

namespace ibshare::insight {
namespace {

constexpr std::size_t most_charts = 12;
constexpr std::size_t most_links = 10;
constexpr std::size_t most_open_rows = 15;
constexpr const char* dash = "\u2013";
constexpr const char* page_template =
#include "page.mustache.inc"
    ;

using Rows = kainjow::mustache::list;

// The rows past the first few make a second table, which is folded away.
void append_long_table(View& view, const std::string& list, const Rows& rows) {
  const auto rest = rows.begin() + std::min(rows.size(), most_open_rows);
  if (!rows.empty()) append(view, list, {{"rows", Rows(rows.begin(), rest)}});
  if (rest == rows.end()) return;
  append(view, list, {{"rows", Rows(rest, rows.end())}, {"fold", fmt::format("{} more", rows.end() - rest)}});
}

std::string utc(double unix_time, std::string_view format) {
  return fmt::format(fmt::runtime(format), fmt::gmtime(static_cast<std::time_t>(unix_time)));
}

std::string rate_or_dash(std::optional<estimate::Range> range) { return range ? rate_text(*range) : dash; }

void add_tiles(const Status& status, const Page& page, View& view) {
  const auto tile = [&](const auto& value, const char* label, const char* tone = "plain") {
    append(view, "tiles", {{"tone", tone}, {"value", fmt::to_string(value)}, {"label", label}});
  };
  const auto errors = std::ranges::count(page.findings, Severity::error, &Finding::severity);
  const auto warnings = std::ranges::count(page.findings, Severity::warning, &Finding::severity);
  const bool bad = page.state == "degraded" || page.state == "refused";
  tile(page.state, page.unix_time ? "daemon" : "policy", bad ? "error" : "plain");
  tile(fmt::format("{} / {}", errors, warnings), "errors / warnings",
       errors > 0     ? "error"
       : warnings > 0 ? "warning"
                      : "good");
  tile(status.deployment->policy.tenants.size() - 1, "tenants");
  tile(fmt::format("{} / {}", status.fabric().switches().size(), status.fabric().host_ports().size()),
       "switches / host ports");
  if (status.report != nullptr) {
    Gbps total = 0;
    for (const control::SenderReport& sender : status.senders()) total += sender.gbps;
    tile(fixed(total, 0), "Gb/s sent");
    tile(status.roots().size(), "contended links");
  }
}

void add_findings(Findings findings, View& view) {
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  Rows problems;
  Rows notes;
  for (const Finding& finding : findings) {
    (finding.severity == Severity::note ? notes : problems)
        .emplace_back(Fields{{"severity", std::string(severity_names[raw(finding.severity)])},
                             {"stage", std::string(stage_names[raw(finding.stage)].title)},
                             {"what", finding.what},
                             {"has_remedy", !finding.remedy.empty()},
                             {"remedy", finding.remedy}});
  }
  view["all_well"] = problems.empty();
  append_long_table(view, "findings", problems);
  append(view, "findings", {{"rows", notes}, {"fold", fmt::format("{} notes", notes.size())}});
}

void add_hottest_links(const Status& status, std::span<const Tree> trees, View& view) {
  for (const LinkGlance& link : hottest_links(status, trees, most_links)) {
    Fields row{{"name", link_name(status.fabric(), link.port)},
               {"gbps", fixed(link.gbps, 1)},
               {"load", fixed(link.utilization * 100, 0)}};
    if (const Tree* tree = link.tree) {
      row.insert({{"mark", std::to_string(tree - trees.data() + 1)},
                  {"kind", std::string(root_kind_names[raw(tree->kind)])},
                  {"causes", some_tenants(status, tree->causes)},
                  {"victims", some_tenants(status, tree->victims)}});
    }
    append(view, "hottest", row);
  }
}

// What a tenant's chart and its row both show.
Fields tenant_fields(const Status& status, const TenantGlance& glance) {
  return {{"name", status.name(glance.tenant)},
          {"colour", tenant_class(glance.tenant)},
          {"gbps", rate_or_dash(status.measured(glance.tenant).range)},
          {"condition", std::string(condition_names[raw(glance.condition)])}};
}

// A round number: 1, 1.5, 2, 3 or 5 times a power of ten.
double round_ceiling(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double step : {1.0, 1.5, 2.0, 3.0, 5.0}) {
    if (value <= step * power * 1.005) return step * power;
  }
  return 10 * power;
}

Gbps peak_of(const Status& status, TenantId tenant, std::span<const RateSample> points) {
  return std::max({1.0, status.guarantee(tenant), std::ranges::max(points, {}, &RateSample::gbps).gbps});
}

Fields rate_chart(const Status& status, const TenantGlance& glance, std::span<const RateSample> points,
                  double start, double end, Gbps highest) {
  constexpr double left = 38, right = 348, top = 8, bottom = 92;  // the axes in the template
  // Samples come once a second or once a period, and a period is a minute at most.
  const double longest_gap =
      std::min(90.0, 5 * (points.back().unix_time - points.front().unix_time) / points.size() + 2);
  const Gbps guarantee = status.guarantee(glance.tenant);
  // Charts share a scale, unless that would flatten this one.
  const Gbps peak = peak_of(status, glance.tenant, points);
  const Gbps ceiling = round_ceiling(peak > highest / 8 ? highest : peak);
  const auto x = [&](const RateSample& point) {
    return left + (right - left) * (point.unix_time - start) / std::max(1.0, end - start);
  };
  const auto y = [&](Gbps gbps) { return bottom - (bottom - top) * gbps / ceiling; };
  std::string line;
  std::string area;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::string at = fmt::format("{:.1f} {:.1f}", x(points[i]), y(points[i].gbps));
    const bool first = i == 0 || points[i].unix_time - points[i - 1].unix_time > longest_gap;
    line += first ? "M" + at + "h0" : "L" + at;
    area += first ? fmt::format("V{0}M{1:.1f} {0}L{2}", bottom, x(points[i]), at) : "L" + at;
  }
  Fields chart = tenant_fields(status, glance);
  chart.insert({{"line", line},
                {"area", area},
                {"guaranteed", guarantee > 0},
                {"guarantee", fmt::format("{:.4g}", guarantee)},
                {"floor_y", fixed(y(guarantee), 1)},
                {"label_y", fixed(y(guarantee) + (guarantee > ceiling / 4 ? 12 : -4), 1)},
                {"ceiling", fmt::format("{:g}", ceiling)},
                {"start", utc(start, "{:%T}")},
                {"end", utc(end, "{:%T}")}});
  return chart;
}

void add_charts(const Status& status, const Page& page, std::span<const TenantGlance> glances, View& view) {
  if (!page.history || !page.unix_time) return;
  std::vector<std::pair<TenantGlance, std::vector<RateSample>>> series;
  double start = *page.unix_time;
  Gbps highest = 0;
  for (const TenantGlance& glance : glances) {
    if (series.size() == most_charts) break;
    std::vector<RateSample> points = page.history(glance.tenant);
    const bool sent = std::ranges::any_of(points, [](RateSample point) { return point.gbps > 0; });
    if (points.empty() || (!sent && status.guarantee(glance.tenant) == 0)) continue;
    start = std::min(start, points.front().unix_time);
    highest = std::max(highest, peak_of(status, glance.tenant, points));
    series.emplace_back(glance, std::move(points));
  }
  for (const auto& [glance, points] : series)
    append(view, "charts", rate_chart(status, glance, points, start, *page.unix_time, highest));
}

Fields tenant_row(const Status& status, const TenantGlance& glance) {
  const Deployment& deployment = *status.deployment;
  const plan::TenantPlan& plan = deployment.plan.tenants[glance.tenant];
  const Gbps guarantee = status.guarantee(glance.tenant);
  const bool crosses = plan.tightest_link != no_port;
  const bool held = crosses && status.writing;
  Fields row = tenant_fields(status, glance);
  row.insert({{"sl", std::to_string(raw(plan.sl))},
              {"ports", std::to_string(deployment.members.ports[glance.tenant].size())},
              {"weight", fmt::format("{:g}", deployment.policy.tenants[glance.tenant].weight)},
              {"guarantee", guarantee > 0 ? fixed(guarantee, 1) : dash},
              {"asked", crosses ? fixed(plan.share_asked * 100, 1) + "%" : dash},
              {"programmed", held ? fixed(plan.share_programmed * 100, 1) + "%" : dash},
              {"link", crosses ? status.fabric().name(plan.tightest_link) : ""},
              {"reason", plan.reason},
              {"held", held ? std::string(to_string(plan.enforcement)) : dash}});
  return row;
}

}  // namespace

std::string render_page(const Status& status, const Page& page) {
  const std::vector<Tree> trees = find_trees(status);
  const std::vector<TenantGlance> glances = glance_at_tenants(status, trees);
  View view = Fields{
      {"title", page.unix_time ? "IBShare report" : "IBShare plan"},
      {"time", page.unix_time ? utc(*page.unix_time, "{:%F %T} UTC") : "From files: nothing was measured"},
      {"policy_file", status.deployment->policy.file},
      {"version", IBSHARE_VERSION},
      {"measured", status.report != nullptr},
      {"most_charts", std::to_string(most_charts)}};
  add_tiles(status, page, view);
  add_findings(page.findings, view);
  draw_fabric(status, std::span(trees).first(std::min(trees.size(), most_links)), view);
  add_hottest_links(status, trees, view);
  add_charts(status, page, glances, view);
  Rows rows;
  for (const TenantGlance& glance : glances) rows.emplace_back(tenant_row(status, glance));
  append_long_table(view, "tenants", rows);

  kainjow::mustache::mustache html(page_template);
  // A page may also be printed to a terminal.
  html.set_custom_escape(
      [](const std::string& text) { return kainjow::mustache::html_escape(printable(text)); });
  return html.render(view);
}

}  // namespace ibshare::insight
