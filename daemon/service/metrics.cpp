#include "service/metrics.hpp"

#include <fmt/core.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <condition_variable>
#include <set>

#include "insight/overview.hpp"
#include "service/diagnosis.hpp"
#include "service/json.hpp"
#include "service/queries.hpp"

namespace ibshare::service {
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

// Prometheus drops a whole scrape for one label that is not UTF-8, and hosts choose their own descriptions.
std::string as_utf8(const std::string& text) { return Json::parse(to_text(text)); }

void measure_daemon(const View& view, MetricSheet& sheet) {
  sheet.add("build_info", "The version of ibshared.", 1, {{"version", IBSHARE_VERSION}});
  for (std::uint8_t state = 0; state <= raw(State::observing); ++state) {
    sheet.add("state", "1 for the daemon's state, and 0 for the others.", raw(view.state) == state,
              {{"state", std::string(to_string(State{state}))}});
  }
  sheet.add("generation", "The number of the policy in force.", view.registry.generation().number);
  sheet.add("measuring", "1 if there are recent counters.", view.measuring);
  const ibshare::Findings findings = diagnose(view);
  for (std::size_t stage = 0; stage < ibshare::stage_names.size(); ++stage) {
    for (const auto level : {ibshare::Severity::warning, ibshare::Severity::error}) {
      const auto here = [&](const auto& finding) {
        return raw(finding.stage) == stage && finding.severity == level;
      };
      sheet.add("findings", "Findings of 'ibshare diagnose'.", std::ranges::count_if(findings, here),
                {{"stage", std::string(ibshare::stage_names[stage].id)},
                 {"severity", std::string(severity_names[raw(level)])}});
    }
  }
}

void measure_loop(const View& view, MetricSheet& sheet) {
  const auto mads = [&](const char* sender, std::uint64_t sent, std::uint64_t timeouts) {
    sheet.add("mads_total", "MADs sent.", sent, {{"sender", sender}});
    sheet.add("mad_timeouts_total", "MADs that got no reply in time.", timeouts, {{"sender", sender}});
  };
  mads("daemon", view.writer.mads.sent, view.writer.mads.timeouts);
  // Without the plugin, the daemon's counts include the collector's.
  if (view.config.plugin) mads("plugin", view.collector.mads, view.collector.timeouts);
  sheet.add("mad_sets_total", "Set MADs sent by the daemon.", view.writer.mads.sets);
  sheet.add("port_writes_total", "Times that a port's settings were written.", view.writer.ports_written);
  sheet.add("drifted_ports_total", "Ports found changed by another writer.", view.writer.drifted_ports);
  sheet.add("unconfirmed_ports", "Ports not known to hold their settings.", view.unconfirmed.size());
  sheet.add("sweeps_total", "Sweeps of the counters.", view.collector.sweeps);
  sheet.add("period_seconds", "The configured control period.", seconds(view.config.period));
  sheet.add("last_sweep_duration_seconds", "How long reading the counters took.",
            seconds(view.collector.last_sweep_took));
  sheet.add("last_step_duration_seconds", "How long the controller took.",
            seconds(view.collector.last_step_took));
  sheet.add("last_sync_duration_seconds", "How long writing took.", seconds(view.writer.last_sync_took));
}

void measure_tenant(const Status& status, const insight::TenantGlance& glance, MetricSheet& sheet) {
  const TenantId id = glance.tenant;
  const MetricLabels labels{{"tenant", as_utf8(printable(status.name(id)))}};
  const plan::TenantPlan& plan = status.deployment->plan.tenants[id];
  const std::optional<TenantId> parent = status.deployment->policy.tenants[id].parent;
  sheet.add(
      "tenant_info", "A tenant's parent, its SL, and what holds its share.", 1,
      {labels[0],
       {"parent", parent ? as_utf8(printable(status.name(*parent))) : ""},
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
  const control::TenantReport measured = status.measured(id);
  if (!measured.gbps) return;
  sheet.add("tenant_transmit_bytes_per_second", "What the tenant's ports send, headers included.",
            *measured.gbps * bytes_per_gigabit, labels);
  sheet.add("tenant_contended", "1 if the tenant wants more on a contended link.",
            glance.bottleneck != no_port, labels);
  sheet.add("tenant_victim", "1 if the tenant waits behind congestion that it does not cross.", glance.victim,
            labels);
  sheet.add("tenant_wrong_sl", "1 if the tenant sends on an SL not its own.", measured.wrong_sl.has_value(),
            labels);
  sheet.add("tenant_guarantee_broken", "1 if the tenant wants more and stays under its guarantee.",
            measured.guarantee_broken_at.has_value(), labels);
}

// Tenants added inside another, such as jobs, come and go too fast to have series; their parent's cover them.
void measure_tenants(const View& view, const Status& status, std::span<const insight::Tree> trees,
                     MetricSheet& sheet) {
  std::set<std::string> passing;
  for (const AddedTenant& tenant : view.registry.added()) {
    if (!tenant.parent.empty()) passing.insert(tenant.full_name());
  }
  std::vector<insight::TenantGlance> glances = insight::glance_at_tenants(status, trees);
  const std::size_t all = glances.size();
  std::erase_if(glances, [&](const auto& glance) { return passing.contains(status.name(glance.tenant)); });
  std::ranges::sort(glances, {}, &insight::TenantGlance::tenant);
  glances.resize(std::min(glances.size(), view.config.metrics.max_tenants));
  sheet.add("tenants", "Tenants, the default one included.", all);
  sheet.add("unexported_tenants", "Tenants without series of their own.", all - glances.size());
  for (const insight::TenantGlance& glance : glances) measure_tenant(status, glance, sheet);
}

void measure_fabric(const Status& status, std::span<const insight::Tree> trees, MetricSheet& sheet) {
  const Fabric& fabric = status.fabric();
  sheet.add("switches", "Switches in the subnet.", fabric.switches().size());
  sheet.add("host_ports", "Host ports in the subnet.", fabric.host_ports().size());
  sheet.add("overbooked_links", "Links whose guarantees no longer fit.",
            status.deployment->plan.overbooked.size());
  if (status.report == nullptr) return;
  sheet.add("stuck_ports", "Ports with a counter at its maximum.", status.report->stuck_ports.size());
  sheet.add("silent_ports", "Ports that did not answer for their counters.",
            status.report->silent_ports.size());
  for (std::uint8_t kind = 0; kind <= raw(insight::RootKind::sender); ++kind) {
    sheet.add("contended_links", "Roots of congestion trees.",
              std::ranges::count(trees, insight::RootKind{kind}, &insight::Tree::kind),
              {{"kind", std::string(insight::root_kind_names[kind])}});
  }
  for (const insight::LinkGlance& link : insight::hottest_links(status, trees, links_exported)) {
    sheet.add("hot_link_utilization_ratio", "The load of the ten hottest links.", link.utilization,
              {{"link", as_utf8(fabric.name(link.port))},
               {"node_guid", ibshare::to_string(fabric.node_of(link.port).guid)},
               {"port", std::to_string(fabric[link.port].number)}});
  }
}

// Without a view, only the word that the event loop did not answer.
Families collect_metrics(const View* view) {
  MetricSheet sheet;
  sheet.add("responsive", "0 if the event loop did not answer this scrape in time.", view != nullptr);
  if (view == nullptr) return sheet.take();
  measure_daemon(*view, sheet);
  measure_loop(*view, sheet);
  if (const auto status = scene_of(*view)) {
    const std::vector<insight::Tree> trees = insight::find_trees(*status);
    measure_fabric(*status, trees, sheet);
    measure_tenants(*view, *status, trees, sheet);
  }
  return sheet.take();
}

}  // namespace

// With "text", Prometheus's own format.
Answer<Json> metrics_query(const View& view, const Json& request) {
  const Families families = collect_metrics(&view);
  if (request.value("text", false)) return Json{{"text", prometheus::TextSerializer().Serialize(families)}};
  Json list = Json::array();
  for (const prometheus::MetricFamily& family : families) {
    for (const prometheus::ClientMetric& metric : family.metric) {
      Json labels = Json::object();
      for (const auto& label : metric.label) labels[label.name] = label.value;
      list.push_back({{"name", family.name}, {"labels", std::move(labels)}, {"value", metric.gauge.value}});
    }
  }
  return Json{{"metrics", std::move(list)}};
}

class MetricsServer::Mailbox final : public prometheus::Collectable {
 public:
  Families Collect() const override {
    // Half of Prometheus's default timeout.
    constexpr std::chrono::seconds patience{5};
    std::unique_lock lock(mutex_);
    wanted_ = true;
    const std::uint64_t before = deliveries_;
    delivered_.wait_for(lock, patience, [&] { return closed_ || deliveries_ != before; });
    return deliveries_ != before ? families_ : collect_metrics(nullptr);
  }

  void deliver(const View& view) {
    // However fast scrapes come, they get only a small part of the loop's time.
    constexpr std::chrono::milliseconds least_interval{250};
    const std::lock_guard lock(mutex_);
    if (!wanted_ || view.now.steady < next_delivery_) return;
    families_ = collect_metrics(&view);
    next_delivery_ = view.now.steady + least_interval;
    wanted_ = false;
    ++deliveries_;
    delivered_.notify_all();
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    delivered_.notify_all();
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable delivered_;
  mutable bool wanted_ = false;
  bool closed_ = false;
  std::uint64_t deliveries_ = 0;
  TimePoint next_delivery_{};
  Families families_;
};

MetricsServer::MetricsServer() : mailbox_(std::make_shared<Mailbox>()) {}

MetricsServer::~MetricsServer() { mailbox_->close(); }

Result<> MetricsServer::listen(const MetricsConfig& config) {
  if (config.port == 0) return {};
  const bool ipv6 = config.address.find(':') != std::string::npos;
  const std::string endpoint =
      fmt::format("{}:{}", ipv6 ? "[" + config.address + "]" : config.address, config.port);
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", endpoint, "num_threads", "4", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    return fail({}, "cannot serve metrics at " + endpoint,
                "choose a free port and an address of this host under 'metrics'");
  }
  exposer_->RegisterCollectable(mailbox_);
  log(Level::info, fmt::format("metrics are at http://{}/metrics", endpoint));
  return {};
}

void MetricsServer::serve(const View& view) {
  if (exposer_) mailbox_->deliver(view);
}

}  // namespace ibshare::service
