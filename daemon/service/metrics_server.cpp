#include "service/metrics_server.hpp"

#include <fmt/core.h>
#include <microhttpd.h>

#include <asio/ip/tcp.hpp>

#include "api/requests.hpp"
#include "service/log.hpp"

namespace ibshare::service {
namespace {

// The loop publishes ten times a second or more. This is half of Prometheus's default timeout.
constexpr std::chrono::seconds stale_after{5};
// With the control socket's, these keep descriptors under 1024.
constexpr unsigned max_connections = 512;
constexpr unsigned idle_seconds = 5;

MHD_Result answer_scrape(void* board, MHD_Connection* connection, const char* url, const char* /*method*/,
                         const char* /*version*/, const char* /*body*/, std::size_t* /*size*/,
                         void** /*state*/) {
  const bool found = std::string_view(url) == "/metrics";
  const auto status = static_cast<const api::Board*>(board)->read();
  const bool fresh = std::chrono::steady_clock::now() - status->now.steady < stale_after;
  std::string text = found ? api::metrics_text(fresh ? status.get() : nullptr) : "See /metrics\n";
  MHD_Response* response = MHD_create_response_from_buffer(text.size(), text.data(), MHD_RESPMEM_MUST_COPY);
  MHD_add_response_header(response, "Content-Type", "text/plain; charset=utf-8");
  const MHD_Result queued =
      MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
  MHD_destroy_response(response);
  return queued;
}

}  // namespace

Result<MetricsServer> serve_metrics(const MetricsConfig& config, const api::Board& board) {
  if (config.port == 0) return nullptr;
  const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(config.address), config.port);
  const bool ipv6 = endpoint.address().is_v6();
  const std::string name =
      fmt::format("{}:{}", ipv6 ? "[" + config.address + "]" : config.address, config.port);
  MHD_Daemon* server =
      MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | (ipv6 ? MHD_USE_IPv6 : MHD_NO_FLAG),
                       config.port, nullptr, nullptr, answer_scrape, const_cast<api::Board*>(&board),
                       MHD_OPTION_SOCK_ADDR, endpoint.data(), MHD_OPTION_CONNECTION_LIMIT, max_connections,
                       MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_END);
  if (server == nullptr) {
    return refuse("cannot serve metrics at " + name,
                  "choose a free port and an address of this host under 'metrics'");
  }
  log(Level::info, fmt::format("metrics are at http://{}/metrics", name));
  return MetricsServer(server, MHD_stop_daemon);
}

}  // namespace ibshare::service
