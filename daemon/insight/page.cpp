#include "insight/page.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "insight/drawing.hpp"
#include "insight/markup.hpp"
#include "insight/overview.hpp"
#include "insight/page_style.hpp"

namespace ibshare::insight {
namespace {

constexpr std::size_t most_charts = 12;
constexpr std::size_t most_links = 10;
constexpr std::size_t most_open_rows = 15;

using Rows = std::vector<std::string>;

std::string section(std::string_view title, std::string_view body) {
  return fmt::format("<section><h2>{}</h2>\n{}</section>\n", title, body);
}

std::string html_table(std::string_view headings, std::span<const std::string> rows) {
  return fmt::format("<table>{}\n{}</table>\n", headings, fmt::join(rows, "\n"));
}

std::string folded(std::string_view label, std::string_view body) {
  return fmt::format("<details><summary>{}</summary>{}</details>\n", label, body);
}

std::string long_table(std::string_view headings, std::span<const std::string> rows) {
  if (rows.size() <= most_open_rows) return html_table(headings, rows);
  return html_table(headings, rows.first(most_open_rows)) +
         folded(fmt::format("{} more", rows.size() - most_open_rows),
                html_table(headings, rows.subspan(most_open_rows)));
}

std::string utc(double unix_time, std::string_view format) {
  return fmt::format(fmt::runtime(format), fmt::gmtime(static_cast<std::time_t>(unix_time)));
}

std::string rate_or_dash(std::optional<Gbps> gbps) { return gbps ? fmt::format("{:.1f}", *gbps) : "&ndash;"; }

std::string tiles(const Status& status, const Page& page) {
  std::string out;
  const auto tile = [&](const auto& value, std::string_view label, std::string_view tone = "plain") {
    out += fmt::format("<div class=tile><b class={}>{}</b>{}</div>", tone, value, label);
  };
  const auto errors = std::ranges::count(page.findings, Severity::error, &Finding::severity);
  const auto warnings = std::ranges::count(page.findings, Severity::warning, &Finding::severity);
  const bool bad = page.state == "degraded" || page.state == "refused";
  tile(escaped(page.state), page.unix_time ? "daemon" : "policy", bad ? "error" : "plain");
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
    tile(fmt::format("{:.0f}", total), "Gb/s sent");
    tile(status.roots().size(), "contended links");
  }
  return "<div class=tiles>" + out + "</div>\n";
}

std::string findings_section(Findings findings) {
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  Rows problems;
  Rows notes;
  for (const Finding& finding : findings) {
    (finding.severity == Severity::note ? notes : problems)
        .push_back(fmt::format("<tr><td class='brief {0}'><b>{0}</b><td class='brief faint'>{1}<td>{2}{3}",
                               severity_names[raw(finding.severity)], stage_names[raw(finding.stage)].title,
                               escaped(finding.what),
                               finding.remedy.empty()
                                   ? ""
                                   : "<br><span class=faint>To do: " + escaped(finding.remedy) + "</span>"));
  }
  return section("Findings",
                 (problems.empty() ? "<p class=good>No errors or warnings.</p>" : long_table("", problems)) +
                     folded(fmt::format("{} notes", notes.size()), html_table("", notes)));
}

std::string links_section(const Status& status, std::span<const Tree> trees) {
  Rows rows;
  for (const LinkGlance& link : hottest_links(status, trees, most_links)) {
    const Tree* tree = link.tree;
    rows.push_back(fmt::format(
        "<tr><td><b>{}</b><td>{}<td class=n>{:.1f}<td class=n>{:.0f}%<td>{}<td>{}<td class=victim>{}",
        tree != nullptr ? std::to_string(tree - trees.data() + 1) : "",
        escaped(link_name(status.fabric(), link.port)), link.gbps, link.utilization * 100,
        tree != nullptr ? root_kind_names[raw(tree->kind)] : "",
        tree != nullptr ? escaped(some_tenants(status, tree->causes)) : "",
        tree != nullptr ? escaped(some_tenants(status, tree->victims)) : ""));
  }
  if (rows.empty()) return "";
  return section(
      "Hottest links",
      html_table("<tr><th>Mark<th>Link<th class=n>Gb/s<th class=n>Load<th>Contended as<th>By<th>Victims",
                 rows));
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

std::string rate_chart(const Status& status, const TenantGlance& glance, std::span<const RateSample> points,
                       double start, double end, Gbps highest) {
  constexpr double left = 38, right = 348, top = 8, bottom = 92;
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
  const std::string floor =
      guarantee > 0
          ? fmt::format(
                "<path class=floor d='M{} {:.1f}H{}'/><text class=end x={} y={:.1f}>guarantee {:.4g}</text>",
                left, y(guarantee), right, right, y(guarantee) + (guarantee > ceiling / 4 ? 12 : -4),
                guarantee)
          : "";
  return fmt::format(
      "<figure class={0}><figcaption><span class={1}>{2} Gb/s</span><i></i><b>{3}</b></figcaption>"
      "<svg viewBox='0 0 350 110'><path class=axis d='M{4} {5}H{6}M{4} {7}H{6}'/><path class=area d='M{4} "
      "{7}{8}V{7}'/>"
      "<path class=rate d='{9}'/>{10}<text class='faint end' x=33 y=12>{11:g}</text><text class='faint end' "
      "x=33 y=95>0</text>"
      "<text class=faint x={4} y=107>{12}</text><text class='faint end' x={6} "
      "y=107>{13}</text></svg></figure>\n",
      tenant_class(glance.tenant), condition_names[raw(glance.condition)],
      rate_or_dash(status.measured(glance.tenant).gbps), escaped(status.name(glance.tenant)), left, top,
      right, bottom, area, line, floor, ceiling, utc(start, "{:%T}"), utc(end, "{:%T}"));
}

std::string rates_section(const Status& status, const Page& page, std::span<const TenantGlance> glances) {
  if (!page.history || !page.unix_time) return "";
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
  if (series.empty()) return "";
  std::string charts;
  for (const auto& [glance, points] : series)
    charts += rate_chart(status, glance, points, start, *page.unix_time, highest);
  return section(
      "Rates",
      fmt::format(
          "<div class=charts>{}</div><p class=legend>Gb/s sent by all of a tenant's ports, for up to {} "
          "tenants. A guarantee is that on the tenant's tightest link.</p>\n",
          charts, most_charts));
}

std::string tenants_section(const Status& status, std::span<const TenantGlance> glances) {
  const bool measured = status.report != nullptr;
  Rows rows;
  for (const TenantGlance& glance : glances) {
    const plan::TenantPlan& plan = status.deployment->plan.tenants[glance.tenant];
    const Gbps guarantee = status.guarantee(glance.tenant);
    const bool crosses = plan.tightest_link != no_port;
    const auto share = [](bool known, double fraction) {
      return known ? fmt::format("{:.1f}%", fraction * 100) : "&ndash;";
    };
    std::string& row = rows.emplace_back(
        fmt::format("<tr><td><i class={}></i>{}<td class=n>{}<td class=n>{}<td class=n>{:g}<td class=n>{}<td "
                    "class=n>{}<td class=n>{}<td>{}"
                    "<td title='{}'>{}",
                    tenant_class(glance.tenant), escaped(status.name(glance.tenant)), raw(plan.sl),
                    status.deployment->members.ports[glance.tenant].size(),
                    status.deployment->policy.tenants[glance.tenant].weight,
                    rate_or_dash(guarantee > 0 ? std::optional(guarantee) : std::nullopt),
                    share(crosses, plan.share_asked), share(crosses && status.writing, plan.share_programmed),
                    crosses ? escaped(status.fabric().name(plan.tightest_link)) : "", escaped(plan.reason),
                    crosses && status.writing ? to_string(plan.enforcement) : "&ndash;"));
    if (!measured) continue;
    row += fmt::format("<td class=n>{0}<td class={1}>{1}", rate_or_dash(status.measured(glance.tenant).gbps),
                       condition_names[raw(glance.condition)]);
  }
  const std::string headings = fmt::format(
      "<tr><th>Tenant<th class=n>SL<th class=n>Ports<th class=n>Weight<th class=n>Guarantee<th class=n>Asked"
      "<th class=n>Programmed<th>Tightest link<th>Held by{}",
      measured ? "<th class=n>Gb/s<th>State" : "");
  return section("Tenants", long_table(headings, rows) +
                                "<p class=legend>Guarantees (Gb/s) and shares are of the tightest link, with "
                                "every tenant busy.</p>\n");
}

}  // namespace

std::string render_page(const Status& status, const Page& page) {
  const std::vector<Tree> trees = find_trees(status);
  const std::vector<TenantGlance> glances = glance_at_tenants(status, trees);
  const std::string_view title = page.unix_time ? "IBShare report" : "IBShare plan";
  return fmt::format(
      "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name=viewport content='width=device-width'><title>{0}</title>\n<style>{1}</style>\n"
      "<main><h1>{0}</h1><p class=faint>{2} &middot; {3} &middot; IBShare "
      "{4}</p>\n{5}{6}{7}{8}{9}{10}</main></html>\n",
      title, page_style,
      page.unix_time ? utc(*page.unix_time, "{:%F %T} UTC") : "From files: nothing was measured",
      escaped(status.deployment->policy.file), IBSHARE_VERSION, tiles(status, page),
      findings_section(page.findings),
      section("Fabric", draw_fabric(status, std::span(trees).first(std::min(trees.size(), most_links)))),
      links_section(status, trees), rates_section(status, page, glances), tenants_section(status, glances));
}

}  // namespace ibshare::insight
