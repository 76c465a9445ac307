#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/units.hpp"

// A client of the HTTPS API.
namespace ibshare::remote {

struct Settings {
  std::vector<std::string> servers;  // URLs; each may be several, with commas or blanks between them
  std::filesystem::path token_file;
  std::filesystem::path ca_file;  // empty: the system's authorities

  // IBSHARE_SERVER, IBSHARE_TOKEN_FILE and IBSHARE_CA_FILE.
  static Settings from_environment();
};

struct Request {
  std::string method;
  std::string path;
  std::string body;
  std::vector<std::string> headers;  // "Name: value"
};

struct Response {
  long status = 0;
  std::string body;
  bool from_master = false;
};

// The daemons of one subnet. For one thread at a time; connections are kept between requests.
class Servers {
 public:
  // Errors are bad input.
  static Result<Servers> open(const Settings& settings);

  // Asks each in turn, for `patience` at most, until the one beside the master subnet manager answers; that
  // one is asked first from then on. Failing that, the answer is the most telling of the others'. A refusal
  // means that no server that could help was reached.
  Result<Response> send(const Request& request, Duration patience);

 private:
  struct Server {
    std::string url;
    bool loopback = false;
  };
  static Result<Server> server_at(std::string_view text);
  Result<Response> exchange(const Server& server, const Request& request, Duration patience);

  std::string token_;
  std::filesystem::path ca_file_;
  std::vector<Server> servers_;
  std::shared_ptr<void> curl_;
};

}  // namespace ibshare::remote
