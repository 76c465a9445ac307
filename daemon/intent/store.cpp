#include "intent/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/json.hpp"
#include "formats/file.hpp"
#include "policy/reader.hpp"

namespace ibshare::intent {
namespace {

constexpr std::size_t max_state_file_bytes = 256 * formats::mebibyte;
constexpr std::array originals_files{"originals", "originals.copy"};
constexpr std::array tenants_files{"tenants.json", "tenants.json.copy"};

Sl stored_sl(const ParsedJson& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() >= sl_count) {
    throw std::out_of_range("an SL is out of range");
  }
  return Sl{value.get<std::uint8_t>()};
}

// The first release stored no revisions.
Generation generation_from(const ParsedJson& json) {
  Generation generation{.number = json.at("generation"),
                        .revision = json.value("revision", json.at("generation").get<Revision>()),
                        .created = json.at("created"),
                        .cause = json.at("cause"),
                        .user = json.at("user"),
                        .policy = {json.at("policy").at("file"), json.at("policy").at("text")},
                        .managing = json.at("managing"),
                        .file_digest = json.at("file_digest")};
  for (const auto& [name, sl] : json.at("sls").items()) generation.sls[name] = stored_sl(sl);
  return generation;
}

std::pair<std::vector<AddedTenant>, Revision> tenants_from(const ParsedJson& json) {
  std::vector<AddedTenant> tenants;
  const Revision revision = json.value("revision", Revision{0});
  for (const ParsedJson& item : json.at("tenants")) {
    // The first release stored a name as typed, and enforced it without its outer blanks.
    AddedTenant tenant{std::string(formats::trim(item.at("name").get<std::string>())), item.at("parent"),
                       item.at("members"), item.at("keys")};
    if (!item.at("expires").is_null()) tenant.expires = item.at("expires").get<std::int64_t>();
    if (!item.at("sl").is_null()) tenant.sl = stored_sl(item.at("sl"));
    if (item.contains("lists")) item.at("lists").get_to(tenant.lists);
    tenant.revision = item.value("revision", revision);
    tenant.user = item.value("user", "");
    tenants.push_back(std::move(tenant));
  }
  return {std::move(tenants), revision};
}

// Damage is bad input. A file that is sound but not for us to read is a refusal.
template <class T>
Result<T> read_state_file(const Disk& disk, const Disk::Path& path, T (*convert)(const ParsedJson&)) {
  IBSHARE_TRY(bytes, disk.read(path, max_state_file_bytes));
  const auto json = parse_json(bytes);
  if (!json) return fail({path}, "damaged: " + json.error().what, "");
  try {
    const int format = json->at("format");
    if (format <= state_format) return convert(*json);
    return refuse({{path},
                   fmt::format("format {} is from a later release; this one reads {}", format, state_format),
                   "upgrade IBShare, or give it another --state-dir"});
  } catch (const std::exception& exception) {
    return fail({path}, fmt::format("damaged: {}", exception.what()), "");
  }
}

// The numbers of the names that are digits and then this ending, ascending.
std::vector<std::uint64_t> numbered(const std::vector<std::string>& names, std::string_view ending) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : names) {
    std::uint64_t number = 0;
    const char* rest = std::from_chars(name.data(), name.data() + name.size(), number).ptr;
    if (number > 0 && rest == ending) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Result<> pass_over(const Error& why, std::string remedy, Store::Contents& contents) {
  if (why.kind == Error::Kind::refusal) return fail(why);
  contents.damage.push_back({why.where, why.what, std::move(remedy)});
  return {};
}

}  // namespace

Disk::Path Store::path_of(std::uint64_t number) const {
  return directory_ / "generations" / fmt::format("{:06}.json", number);
}

Result<Store::Contents> Store::load() const {
  Contents contents;
  IBSHARE_CHECK(load_generation(contents));
  IBSHARE_CHECK(load_tenants(contents));
  // Each generation that was lost had a revision of its own.
  contents.revision += contents.last_number - (contents.generation ? contents.generation->number : 0);
  return contents;
}

Result<> Store::load_generation(Contents& contents) const {
  std::vector<std::uint64_t> stored = numbers();
  const auto damaged = numbered(disk_->list(directory_ / "generations"), ".json.damaged");
  contents.last_number = std::max(stored.empty() ? 0 : stored.back(), damaged.empty() ? 0 : damaged.back());
  for (; !stored.empty(); stored.pop_back()) {
    auto generation = read(stored.back());
    if (generation) {
      auto parsed = policy::parse_policy(generation->policy.text, generation->policy.file);
      if (parsed) {
        contents.revision = generation->revision;
        contents.generation = std::move(*generation);
        contents.policy = std::move(*parsed);
        break;
      }
      generation = fail({path_of(stored.back())}, "damaged: " + parsed.error().text(), "");
    }
    IBSHARE_CHECK(pass_over(generation.error(),
                            "an earlier generation or the policy file holds; apply the policy again",
                            contents));
  }
  return {};
}

Result<> Store::load_tenants(Contents& contents) const {
  for (const char* name : tenants_files) {
    if (!disk_->has(directory_ / name)) continue;
    auto read = read_state_file(*disk_, directory_ / name, tenants_from);
    if (!read) {
      IBSHARE_CHECK(
          pass_over(read.error(), "if both copies are lost, add the run-time tenants again", contents));
      continue;
    }
    contents.tenants = std::move(read->first);
    contents.revision = std::max(contents.revision, read->second);
    contents.tenants_incomplete = name != tenants_files[0] || !disk_->has(directory_ / tenants_files[1]);
    break;
  }
  return {};
}

void Store::set_aside(const Error& damage) const {
  disk_->rename(damage.where.file, damage.where.file + ".damaged");
}

Result<Disk::Lock> Store::lock() const {
  IBSHARE_CHECK(disk_->make_directories(directory_ / "generations"));
  IBSHARE_TRY(lock, disk_->lock(directory_ / "lock"));
  if (!lock) {
    return fail({directory_}, "another ibshared is writing with this state directory",
                "stop it, or give each subnet its own --state-dir");
  }
  for (const Disk::Path& folder : {directory_, directory_ / "generations"}) {
    for (const std::string& name : disk_->list(folder)) {
      const bool ours = folder != directory_ || name.starts_with("originals") || name.starts_with("usage") ||
                        name.starts_with("tenants.json");
      if (ours && name.find(".tmp-") != std::string::npos) disk_->remove(folder / name);
    }
  }
  return lock;
}

std::vector<std::uint64_t> Store::numbers() const {
  return numbered(disk_->list(directory_ / "generations"), ".json");
}

Result<Generation> Store::read(std::uint64_t number) const {
  const Disk::Path path = path_of(number);
  if (!disk_->has(path))
    return refuse(fmt::format("there is no generation {}", number), "see 'ibshare history'");
  auto generation = read_state_file(*disk_, path, generation_from);
  if (generation && generation->number != number)
    return fail({path}, "damaged: it holds another generation", "");
  return generation;
}

Result<> Store::write(const Generation& generation) const {
  const Json json{{"format", state_format},
                  {"generation", generation.number},
                  {"revision", generation.revision},
                  {"created", generation.created},
                  {"cause", generation.cause},
                  {"user", generation.user},
                  {"managing", generation.managing},
                  {"file_digest", generation.file_digest},
                  {"sls", generation.sls},
                  {"policy", {{"file", generation.policy.file}, {"text", generation.policy.text}}}};
  return disk_->write(path_of(generation.number), json_text(json, 1));
}

Result<Result<>> Store::write(const std::vector<AddedTenant>& tenants, Revision revision) const {
  Json list = Json::array();
  for (const AddedTenant& tenant : tenants) {
    list.push_back({{"name", tenant.name},
                    {"parent", tenant.parent},
                    {"members", tenant.members},
                    {"keys", tenant.keys},
                    {"expires", or_null(tenant.expires)},
                    {"sl", or_null(tenant.sl)},
                    {"revision", tenant.revision},
                    {"user", tenant.user}});
    if (!tenant.lists.empty()) list.back()["lists"] = tenant.lists;
  }
  const std::string text =
      json_text({{"format", state_format}, {"revision", revision}, {"tenants", std::move(list)}}, 1);
  IBSHARE_CHECK(disk_->write(directory_ / tenants_files[0], text));
  return Result<Result<>>(tl::in_place, disk_->write(directory_ / tenants_files[1], text));
}

apply::Originals Store::read_originals(std::vector<Error>& damage) const {
  for (const char* name : originals_files) {
    const Disk::Path path = directory_ / name;
    if (!disk_->has(path)) continue;
    auto originals = disk_->read(path, max_state_file_bytes).and_then([&](const std::string& text) {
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
  for (const char* name : originals_files) IBSHARE_CHECK(disk_->write(directory_ / name, text));
  return {};
}

}  // namespace ibshare::intent
