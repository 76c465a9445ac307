#include "insight/metrics.hpp"

#include <algorithm>
#include <set>

#include "insight/diagnosis.hpp"
#include "insight/overview.hpp"

namespace ibshare::insight {
namespace {

using Families = std::vector<prometheus::MetricFamily>;
using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

constexpr std::size_t links_exported = 10;
constexpr double bytes_per_gigabit = 1e9 / 8;

// Series under their families, in the order in which the names first came.
class MetricSheet {
 public:
  // A name that ends in _total is a counter, and any other a gauge.
  void add(std::string_view name, std::string_view help, double value, MetricLabels labels = {}) {
    const auto [entry, is_new] = positions_.try_emplace(name, families_.size());
    if (is_new) {
      families_.push_back(
          {"ibshare_" + std::string(name), std::string(help),
           name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge});
    }
    prometheus::ClientMetric& metric = families_[entry->second].metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = value;
  }

  Families take() { return std::move(families_); }

 private:
  Families families_;
  std::map<std::string_view, std::size_t> positions_;
};

void measure_daemon(const Status& status, MetricSheet& sheet) {
  sheet.add("build_info", "The version of ibshared.", 1, {{"version", IBSHARE_VERSION}});
  for (std::uint8_t state = 0; state <= raw(State::observing); ++state) {
    sheet.add("state", "1 for the daemon's state, and 0 for the others.", raw(status.state) == state,
              {{"state", std::string(to_string(State{state}))}});
  }
  sheet.add("generation", "The number of the policy in force.", status.intent->generation.number);
  sheet.add("measuring", "1 if there are recent counters.", status.report != nullptr);
  const Findings findings = diagnose_daemon(status);
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage) {
    for (const auto level : {Severity::warning, Severity::error}) {
      const auto here = [&](const auto& finding) {
        return raw(finding.stage) == stage && finding.severity == level;
      };
      sheet.add("findings", "Findings of 'ibshare diagnose'.", std::ranges::count_if(findings, here),
                {{"stage", std::string(stage_names[stage].id)},
                 {"severity", std::string(severity_names[raw(level)])}});
    }
  }
}

void measure_loop(const Status& status, MetricSheet& sheet) {
  const auto mads = [&](const char* sender, std::uint64_t sent, std::uint64_t timeouts) {
    sheet.add("mads_total", "MADs sent.", sent, {{"sender", sender}});
    sheet.add("mad_timeouts_total", "MADs that got no reply in time.", timeouts, {{"sender", sender}});
  };
  mads("daemon", status.writer.mads.sent, status.writer.mads.timeouts);
  // Without the plugin, the daemon's counts include the collector's.
  if (status.config->plugin) mads("plugin", status.collector.mads, status.collector.timeouts);
  sheet.add("mad_sets_total", "Set MADs sent by the daemon.", status.writer.mads.sets);
  sheet.add("port_writes_total", "Times that a port's settings were written.", status.writer.ports_written);
  sheet.add("drifted_ports_total", "Ports found changed by another writer.", status.writer.drifted_ports);
  sheet.add("unconfirmed_ports", "Ports not known to hold their settings.", status.sync->unconfirmed.size());
  sheet.add("sweeps_total", "Sweeps of the counters.", status.collector.sweeps);
  sheet.add("period_seconds", "The configured control period.", seconds(status.config->period));
  sheet.add("last_sweep_duration_seconds", "How long reading the counters took.",
            seconds(status.collector.last_sweep_took));
  sheet.add("last_step_duration_seconds", "How long the controller took.",
            seconds(status.collector.last_step_took));
  sheet.add("last_sync_duration_seconds", "How long writing took.", seconds(status.writer.last_sync_took));
}

usage::Tally stored_usage(const Status& status, const std::string& name) {
  const auto found = status.usage->stored->find(name);
  return found != status.usage->stored->end() ? found->second : usage::Tally();
}

void measure_tenant(const Status& status, const TenantGlance& glance, MetricSheet& sheet) {
  const TenantId id = glance.tenant;
  const MetricLabels labels{{"tenant", printable(status.name(id))}};
  const plan::TenantPlan& plan = status.deployment->plan.tenants[id];
  const std::optional<TenantId> parent = status.deployment->policy.tenants[id].parent;
  sheet.add(
      "tenant_info", "A tenant's parent, its SL, and what holds its share.", 1,
      {labels[0],
       {"parent", parent ? printable(status.name(*parent)) : ""},
       {"sl", std::to_string(raw(plan.sl))},
       {"enforcement", std::string(to_string(status.writing ? plan.enforcement : plan::Enforcement::none))}});
  sheet.add("tenant_weight", "A tenant's weight.", status.deployment->policy.tenants[id].weight, labels);
  sheet.add("tenant_ports", "A tenant's host ports.", status.deployment->members.ports[id].size(), labels);
  sheet.add("tenant_guarantee_bytes_per_second", "The guarantee on the tenant's tightest link.",
            status.guarantee(id) * bytes_per_gigabit, labels);
  sheet.add("tenant_asked_share_ratio", "The policy's share of that link, with every tenant busy.",
            plan.share_asked, labels);
  if (status.writing) {
    sheet.add("tenant_programmed_share_ratio", "The tables' share of that link, with every tenant busy.",
              plan.share_programmed, labels);
  }
  const usage::Tally used = stored_usage(status, status.name(id));
  sheet.add("tenant_transmit_bytes_total", "What the tenant has sent, headers included.", used.bytes, labels);
  sheet.add("tenant_below_guarantee_seconds_total",
            "How long it has wanted more and stayed under its guarantee.", used.short_ms / 1e3, labels);
  const control::TenantReport measured = status.measured(id);
  if (!measured.range) return;
  if (measured.gbps) {
    sheet.add("tenant_transmit_bytes_per_second", "What the tenant's ports send, headers included.",
              *measured.gbps * bytes_per_gigabit, labels);
  }
  sheet.add("tenant_transmit_min_bytes_per_second", "The least that the tenant can be sending.",
            measured.range->least * bytes_per_gigabit, labels);
  sheet.add("tenant_transmit_max_bytes_per_second", "The most that the tenant can be sending.",
            measured.range->most * bytes_per_gigabit, labels);
  sheet.add("tenant_contended", "1 if the tenant wants more on a contended link.",
            glance.bottleneck != no_port, labels);
  sheet.add("tenant_victim", "1 if the tenant waits behind congestion that it does not cross.", glance.victim,
            labels);
  if (!measured.sl_unseen) {
    sheet.add("tenant_wrong_sl", "1 if the tenant sends on an SL not its own.", measured.wrong_sl.has_value(),
              labels);
  }
  sheet.add("tenant_guarantee_broken", "1 if the tenant wants more and stays under its guarantee.",
            measured.guarantee_broken_at.has_value(), labels);
}

// Tenants added inside another, such as jobs, come and go too fast to have series; their parent's cover them.
void measure_tenants(const Status& status, std::span<const Tree> trees, MetricSheet& sheet) {
  std::set<std::string> passing;
  for (const intent::AddedTenant& tenant : status.intent->added) {
    if (!tenant.parent.empty()) passing.insert(tenant.full_name());
  }
  std::vector<TenantGlance> glances = glance_at_tenants(status, trees);
  const std::size_t all = glances.size();
  std::erase_if(glances, [&](const auto& glance) { return passing.contains(status.name(glance.tenant)); });
  std::ranges::sort(glances, {}, &TenantGlance::tenant);
  glances.resize(std::min(glances.size(), status.config->metrics.max_tenants));
  sheet.add("tenants", "Tenants, the default one included.", all);
  sheet.add("unattributed_bytes_total", "What hosts have sent for no tenant that is known.",
            stored_usage(status, usage::unattributed).bytes);
  sheet.add("unexported_tenants", "Tenants without series of their own.", all - glances.size());
  for (const TenantGlance& glance : glances) measure_tenant(status, glance, sheet);
}

void measure_fabric(const Status& status, std::span<const Tree> trees, MetricSheet& sheet) {
  const Fabric& fabric = status.fabric();
  sheet.add("switches", "Switches in the subnet.", fabric.switches().size());
  sheet.add("host_ports", "Host ports in the subnet.", fabric.host_ports().size());
  sheet.add("overbooked_links", "Links whose guarantees no longer fit.",
            status.deployment->plan.overbooked.size());
  if (status.report == nullptr) return;
  sheet.add("stuck_ports", "Ports with a counter at its maximum.", status.report->stuck_ports.size());
  sheet.add("silent_ports", "Ports that did not answer for their counters.",
            status.report->silent_ports.size());
  for (std::uint8_t kind = 0; kind <= raw(RootKind::sender); ++kind) {
    sheet.add("contended_links", "Roots of congestion trees.",
              std::ranges::count(trees, RootKind{kind}, &Tree::kind),
              {{"kind", std::string(root_kind_names[kind])}});
  }
  for (const LinkGlance& link : hottest_links(status, trees, links_exported)) {
    sheet.add("hot_link_utilization_ratio", "The load of the ten hottest links.", link.utilization,
              {{"link", fabric.name(link.port)},
               {"node_guid", ibshare::to_string(fabric.node_of(link.port).guid)},
               {"port", std::to_string(fabric[link.port].number)}});
  }
}

}  // namespace

Families collect_metrics(const Status* status) {
  MetricSheet sheet;
  sheet.add("responsive", "0 if the event loop did not answer this scrape in time.", status != nullptr);
  if (status == nullptr) return sheet.take();
  measure_daemon(*status, sheet);
  measure_loop(*status, sheet);
  if (status->deployment) {
    const std::vector<Tree> trees = find_trees(*status);
    measure_fabric(*status, trees, sheet);
    measure_tenants(*status, trees, sheet);
  }
  return sheet.take();
}

}  // namespace ibshare::insight
