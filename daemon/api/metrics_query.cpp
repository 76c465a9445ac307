#include <prometheus/text_serializer.h>

#include "api/queries.hpp"
#include "api/requests.hpp"
#include "insight/metrics.hpp"

namespace ibshare::api {

std::string metrics_text(const Status* status) {
  const std::string text = prometheus::TextSerializer().Serialize(insight::collect_metrics(status));
  // Prometheus drops a whole scrape for one label that is not UTF-8, and hosts choose their own descriptions.
  return ParsedJson::parse(json_text(text));
}

// With "text", Prometheus's own format.
Result<Json> metrics_query(const Query& query) {
  if (query.json.value("text", false)) return Json{{"text", metrics_text(&query.status)}};
  Json list = Json::array();
  for (const prometheus::MetricFamily& family : insight::collect_metrics(&query.status)) {
    for (const prometheus::ClientMetric& metric : family.metric) {
      Json labels = Json::object();
      for (const auto& label : metric.label) labels[label.name] = label.value;
      list.push_back({{"name", family.name}, {"labels", std::move(labels)}, {"value", metric.gauge.value}});
    }
  }
  return Json{{"metrics", std::move(list)}};
}

}  // namespace ibshare::api
