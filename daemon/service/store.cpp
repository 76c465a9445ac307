#include "service/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "formats/file.hpp"
#include "policy/reader.hpp"
#include "service/json.hpp"

namespace ibshare::service {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_state_file_bytes = 256 * formats::mebibyte;
constexpr unsigned state_file_mode = 0640;
constexpr std::array originals_files{"originals", "originals.copy"};

bool present(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error) || error;
}

Result<> make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (!error) return {};
  return fail({path}, "cannot create: " + error.message(),
              "give --state-dir a directory that ibshared may write");
}

Sl stored_sl(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() >= sl_count) {
    throw std::out_of_range("an SL is out of range");
  }
  return Sl{value.get<std::uint8_t>()};
}

Generation generation_from(const Json& json) {
  Generation generation{.number = json.at("generation"),
                        .created = json.at("created"),
                        .cause = json.at("cause"),
                        .user = json.at("user"),
                        .policy = {json.at("policy").at("file"), json.at("policy").at("text")},
                        .managing = json.at("managing"),
                        .file_digest = json.at("file_digest")};
  for (const auto& [name, sl] : json.at("sls").items()) generation.sls[name] = stored_sl(sl);
  return generation;
}

std::vector<AddedTenant> tenants_from(const Json& json) {
  std::vector<AddedTenant> tenants;
  for (const Json& item : json.at("tenants")) {
    AddedTenant tenant{item.at("name"), item.at("parent"), item.at("members"), item.at("keys")};
    if (!item.at("expires").is_null()) tenant.expires = item.at("expires").get<std::int64_t>();
    if (!item.at("sl").is_null()) tenant.sl = stored_sl(item.at("sl"));
    tenants.push_back(std::move(tenant));
  }
  return tenants;
}

// Damage is bad input. A file that is sound but not for us to read is a plain no.
template <class Convert>
auto read_state_file(const fs::path& path, Convert convert) -> Answer<decltype(convert(Json()))> {
  const auto bytes = formats::read_file(path, max_state_file_bytes);
  if (!bytes)
    return access(path.c_str(), R_OK) == 0 ? tl::unexpected<Refusal>(bytes.error()) : refuse(bytes.error());
  const auto json = parse_json(*bytes);
  if (!json) return fail({path}, "damaged: " + json.error().what, "");
  try {
    const int format = json->at("format");
    if (format > state_format) {
      return refuse(
          {{path},
           fmt::format("format {} is from a later release; this one reads {}", format, state_format),
           "upgrade IBShare, or give it another --state-dir"});
    }
    return convert(*json);
  } catch (const std::exception& exception) {
    return fail({path}, fmt::format("damaged: {}", exception.what()), "");
  }
}

Answer<Generation> read_generation(const fs::path& path, std::uint64_t number) {
  auto generation = read_state_file(path, generation_from);
  if (!generation) return generation;
  if (generation->number != number) return fail({path}, "damaged: it holds another generation", "");
  const auto parsed = policy::parse_policy(generation->policy.text, generation->policy.file);
  if (!parsed) return fail({path}, "damaged: " + parsed.error().text(), "");
  return generation;
}

// The numbers of the files whose names are digits and then this ending.
std::vector<std::uint64_t> numbered_files(const fs::path& directory, std::string_view ending) {
  std::vector<std::uint64_t> numbers;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::uint64_t number = 0;
    const char* rest = std::from_chars(name.data(), name.data() + name.size(), number).ptr;
    if (number > 0 && rest == ending) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

Result<wire::UniqueFd> try_lock_file(const fs::path& path) {
  wire::UniqueFd fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (fd && flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (fd && errno == EWOULDBLOCK) return wire::UniqueFd();
  return fail({path}, "cannot lock: " + std::generic_category().message(errno),
              "let ibshared's user write to that directory");
}

fs::path Store::path_of(std::uint64_t number) const {
  return directory_ / "generations" / fmt::format("{:06}.json", number);
}

Result<Store::Contents> Store::load() const {
  Contents contents;
  std::vector<std::uint64_t> stored = numbers();
  const auto damaged = numbered_files(directory_ / "generations", ".json.damaged");
  contents.last_number = std::max(stored.empty() ? 0 : stored.back(), damaged.empty() ? 0 : damaged.back());
  for (; !stored.empty() && !contents.generation; stored.pop_back()) {
    auto generation = read_generation(path_of(stored.back()), stored.back());
    if (generation) {
      contents.generation = std::move(*generation);
    } else if (generation.error().kind == Refusal::Kind::no) {
      return fail(generation.error().error);
    } else {
      contents.damage.push_back(generation.error().error);
      contents.damage.back().remedy =
          "an earlier generation or the policy file holds; apply the policy again";
    }
  }
  if (!present(directory_ / "tenants.json")) return contents;
  auto tenants = read_state_file(directory_ / "tenants.json", tenants_from);
  if (tenants) {
    contents.tenants = std::move(*tenants);
  } else if (tenants.error().kind == Refusal::Kind::no) {
    return fail(tenants.error().error);
  } else {
    contents.damage.push_back(tenants.error().error);
    contents.damage.back().remedy = "add the run-time tenants again";
  }
  return contents;
}

void Store::set_aside(const Error& damage) {
  std::error_code ignored;
  fs::rename(damage.where.file, damage.where.file + ".damaged", ignored);
}

Result<wire::UniqueFd> Store::lock() const {
  IBSHARE_CHECK(make_directories(directory_ / "generations"));
  IBSHARE_TRY(fd, try_lock_file(directory_ / "lock"));
  if (fd) return std::move(fd);
  return fail({directory_}, "another ibshared is writing with this state directory",
              "stop it, or give each subnet its own --state-dir");
}

std::vector<std::uint64_t> Store::numbers() const {
  return numbered_files(directory_ / "generations", ".json");
}

Result<Generation> Store::read(std::uint64_t number) const {
  if (!present(path_of(number))) {
    return fail({}, fmt::format("there is no generation {}", number), "see 'ibshare history'");
  }
  return read_generation(path_of(number), number).map_error([](const Refusal& refusal) {
    return refusal.error;
  });
}

Result<> Store::write(const Generation& generation) const {
  Json sls = Json::object();
  for (const auto& [name, sl] : generation.sls) sls[name] = raw(sl);
  const Json json{{"format", state_format},
                  {"generation", generation.number},
                  {"created", generation.created},
                  {"cause", generation.cause},
                  {"user", generation.user},
                  {"managing", generation.managing},
                  {"file_digest", generation.file_digest},
                  {"sls", std::move(sls)},
                  {"policy", {{"file", generation.policy.file}, {"text", generation.policy.text}}}};
  return formats::write_file_atomically(path_of(generation.number), to_text(json, 1), state_file_mode);
}

void Store::prune(std::size_t kept) const {
  const std::vector<std::uint64_t> stored = numbers();
  std::error_code ignored;
  for (std::size_t i = 0; i + kept < stored.size(); ++i) fs::remove(path_of(stored[i]), ignored);
}

Result<> Store::write(const std::vector<AddedTenant>& tenants) const {
  Json list = Json::array();
  for (const AddedTenant& tenant : tenants) {
    list.push_back({{"name", tenant.name},
                    {"parent", tenant.parent},
                    {"members", tenant.members},
                    {"keys", tenant.keys},
                    {"expires", or_null(tenant.expires)},
                    {"sl", or_null(tenant.sl)}});
  }
  const Json json{{"format", state_format}, {"tenants", std::move(list)}};
  return formats::write_file_atomically(directory_ / "tenants.json", to_text(json, 1), state_file_mode);
}

apply::Originals Store::read_originals(std::vector<Error>& damage) const {
  for (const char* name : originals_files) {
    const fs::path path = directory_ / name;
    if (!present(path)) continue;
    auto originals = formats::read_file(path, max_state_file_bytes).and_then([&](const std::string& text) {
      return apply::parse_originals(text, path);
    });
    if (originals) return std::move(*originals);
    damage.push_back(
        {originals.error().where, originals.error().what,
         "if both copies are lost, follow 'ibshare restore' with a restart of the subnet manager"});
  }
  return {};
}

Result<> Store::write(const apply::Originals& originals) const {
  const std::string text = apply::serialise(originals);
  for (const char* name : originals_files) {
    IBSHARE_CHECK(formats::write_file_atomically(directory_ / name, text, state_file_mode));
  }
  return {};
}

}  // namespace ibshare::service
