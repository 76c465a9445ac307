#pragma once

#include <asio/thread_pool.hpp>

#include "api/board.hpp"
#include "api/http.hpp"
#include "https/tokens.hpp"

struct MHD_Connection;
struct MHD_Daemon;

namespace ibshare::https {

// The HTTPS API. One thread of its own does all TLS and I/O, and others work out the answers.
class Server {
 public:
  static constexpr std::size_t max_clients = 256;
  static constexpr std::chrono::seconds idle_patience{10};  // for a request's head, with a valid token
  static constexpr std::chrono::seconds patience{30};  // for its body, and again for reading the response

  // Hands the core a change, from any thread.
  using Ask = std::function<void(reconcile::Request)>;

  // The board must outlive it.
  Server(const api::Board& board, intent::Store store, Ask ask, Logger log)
      : board_(board), store_(std::move(store)), ask_(std::move(ask)), log_(log) {}
  ~Server();
  Result<> start(const ApiConfig& config);

  [[nodiscard]] bool awaits(reconcile::Ticket ticket);
  // False if none of its clients waits for that reply.
  bool answer(const reconcile::Reply& reply);
  // Drops the clients that have gone, or taken too long. Returns the requests that nobody waits for any more.
  std::vector<reconcile::Ticket> tidy(TimePoint now);

 private:
  enum class Stage : std::uint8_t { idle, busy, waiting, dropped };
  struct Client {
    int fd = -1;
    TimePoint deadline;
    Stage stage = Stage::idle;  // the connection is suspended while it is waiting
    reconcile::Ticket ticket{};
    std::string user;
    api::HttpRequest request;
    std::optional<api::HttpResponse> response;
  };
  struct Callbacks;

  // On the library's thread.
  void connected(MHD_Connection* connection);
  bool begin(MHD_Connection* connection, const char* method, const char* path);
  bool proceed(MHD_Connection* connection, std::string_view more);
  bool send(MHD_Connection* connection, api::HttpResponse response);

  void work(reconcile::Ticket ticket);
  // These need the mutex.
  std::pair<MHD_Connection* const, Client>* waiting_for(reconcile::Ticket ticket);
  void finish(reconcile::Ticket ticket, api::HttpResponse response);
  static void drop(Client& client);

  const api::Board& board_;
  intent::Store store_;
  Ask ask_;
  Logger log_;
  Tokens tokens_{log_};
  std::string certificate_;
  std::string key_;
  TimePoint next_complaint_{};
  MHD_Daemon* server_ = nullptr;

  // The loop takes it too, so nothing slow happens under it.
  std::mutex mutex_;
  std::map<MHD_Connection*, Client> clients_;
  bool stopping_ = false;
  // Apart, so that no reader holds up a change.
  asio::thread_pool for_writers_{2};
  asio::thread_pool for_readers_{2};
};

}  // namespace ibshare::https
